// Joins a loopback port of its own network namespace to a Unix socket, which crosses namespaces.
import { connect, createServer } from 'node:net';

const [port, socket] = process.argv.slice(2);
createServer({ noDelay: true }, (from) => {
  const to = connect(socket);
  from.on('error', () => to.destroy()).pipe(to);
  to.on('error', () => from.destroy()).pipe(from);
}).listen(Number(port), '127.0.0.1', () => console.log('ready'));
