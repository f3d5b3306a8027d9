export { visible } from './terminal.js';
