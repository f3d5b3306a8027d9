import { parentPort } from 'node:worker_threads';
import { type Review, review } from '../../validate/review.js';

parentPort?.on('message', (question: Review) => parentPort?.postMessage(review(question)));
