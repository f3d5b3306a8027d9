#!/usr/bin/env node
import { completeVerb } from './cli/completion/command.js';
import { launch } from './launch.js';

// A file of its own, because some installers hide the name that a program was called by, and Tab must never run a command.
process.argv.splice(2, 0, completeVerb);
await launch('kubectl tunebridge');
