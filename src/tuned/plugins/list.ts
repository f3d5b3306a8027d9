export { bootloader } from './bootloader.js';
export { modules } from './modules.js';
export { net } from './net.js';
export { scsiHost } from './scsi-host.js';
export { sysctl } from './sysctl.js';
export { sysfs } from './sysfs.js';
export { vm } from './vm.js';
