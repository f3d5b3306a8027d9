/** An `import` of this module reads all its exports. From Node 22 on, that loads a WebSocket client of several megabytes. */
export const http: typeof import('node:http') = process.getBuiltinModule('node:http');
