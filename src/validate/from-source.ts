export { inputOf } from './model.js';
