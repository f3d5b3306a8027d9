#!/usr/bin/env node
import { launch } from './launch.js';

await launch('kubectl tunebridge');
