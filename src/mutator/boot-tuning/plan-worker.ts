import { parentPort } from 'node:worker_threads';
import { planBlock, type Question } from './plan.js';

parentPort?.on('message', (question: Question) => parentPort?.postMessage(planBlock(question)));
