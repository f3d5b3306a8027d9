import { readFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { sourceConfigMap, tunedText } from '../../../hack/lib/tuning.js';

/** Stands where a credential would. No error may quote it. */
export const SECRET = 'Zq7Xw3Kv9Jm2Pb8Rt5Hy';

export function fixture(name: string): string {
  return readFileSync(new URL(`../../fixtures/${name}`, import.meta.url), 'utf8');
}

export const profile = `[main]
include=base
[variables]
cpus=1-3,^2
mask=\${f:cpulist2hex:\${cpus}}
[sysctl]
net.core.somaxconn=>4096
net.ipv4.tcp_rmem="4096 87380 6291456"
net.ipv4.ip_local_reserved_ports=80-90,100
net.ipv4.conf.eth0/1.rp_filter=\${f:regex_search_ternary:abc:a+b:1:2}
kernel.core_pattern=core
[sysfs]
/sys/bus/workqueue/devices/*/cpumask=\${mask}
[vm]
transparent_hugepages=never
[modules]
dummy=+r numdummies=1
[bootloader]
cmdline_a=+isolcpus=\${f:cpulist_pack:\${cpus}} quiet
cmdline_b=-quiet
`;

export function tunedWith(data: string): string {
  const spec = { profile: [{ name: 'net', data }], recommend: [{ profile: 'net', priority: 20 }] };
  return JSON.stringify({ apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata: { name: 'net' }, spec });
}

export const source = `${tunedText()}    match: &m [{label: a, match: [{label: b}]}]\n  - {priority: 1, profile: net, match: *m}\n`;
export const sourceFile = stringify(sourceConfigMap({ namespace: 'cp' }));
export const sysctlConf =
  '# a\nvm.swappiness = 10\n-net/ipv4/tcp_rmem = 4096 87380 6291456\nkernel.core_pattern=core\n';
export const bootBlock = 'vm.swappiness = 1\n# BEGIN tunebridge\nvm.swappiness = 10\n# END tunebridge\n';
export const unit =
  '[Unit]\nAfter=a.service\n[Service]\nExecStart=/bin/kubelet \\\n# why\n  --v=2 "--a=b c"\nRestart=always\n';
export const kubeletConfig =
  'kind: KubeletConfiguration\nmaxPods: 110 # why\nfeatureGates: {A: true}\nclusterDNS:\n- a\n';

export const kubeconfig = `current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters:
- name: a
  cluster: {server: "https://127.0.0.1:1", insecure-skip-tls-verify: true, tls-server-name: a}
users:
- name: a
  user:
    token: ${SECRET}
`;

export const osConfig = `apiVersion: extensions.gardener.cloud/v1alpha1
kind: OperatingSystemConfig
spec:
  units:
  - name: a.service
    enable: true
    content: "[Service]\\nExecStart=/opt/a"
    dropIns: [{name: a.conf, content: "[Unit]"}]
    filePaths: [/opt/a]
  files:
  - path: /opt/a
    permissions: 0644
    content:
      inline: {encoding: b64, data: ${SECRET}}
  - path: /opt/b
    content:
      imageRef: {image: "example.com/a/b:1", filePathInImage: /b}
`;

export const ensurerConfig = `apiVersion: tunebridge.dev/v1alpha1
kind: EnsurerConfig
kubeScheduler:
  env:
    set: [{name: REGION, value: north}]
kubelet:
  flags: {set: [--a=b], remove: [--c]}
  unitOptions:
    set: [{section: Service, name: RestartSec, value: "10"}]
  config:
    maxPods: 10
`;

export const review = JSON.stringify({
  apiVersion: 'admission.k8s.io/v1',
  kind: 'AdmissionReview',
  request: {
    uid: 'a',
    operation: 'CREATE',
    kind: { group: '', version: 'v1', kind: 'ConfigMap' },
    resource: { group: '', version: 'v1', resource: 'configmaps' },
    object: { data: { key: SECRET } },
  },
});
