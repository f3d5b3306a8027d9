apiVersion: v1
kind: ConfigMap
metadata:
  name: tuning
  namespace: clusters
  labels:
    hypershift.openshift.io/tuned-config: "true"
  annotations:
    hypershift.openshift.io/nodePool: workers
data:
  tuning: |
    apiVersion: tuned.openshift.io/v1
    kind: Tuned
    metadata:
      name: database
    spec:
      profile:
        - name: database
          data: |
            [sysctl]
            vm.swappiness=7
            vm.dirty_bytes=67108864
            vm.max_map_count=>2000000
            kernel.pid_max=262144
            kernel.shmmni=8192
            kernel.domainname=tuned
            kernel.core_pattern=/var/crash/core %e\n$HOME.%p
            user.max_time_namespaces=100
            net.core.somaxconn=8192
            net.ipv4.tcp_rmem=4096 87380 16777216
            net.ipv4.tcp_congestion_control=bbr

            [vm]
            transparent_hugepages=never

            [sysfs]
            /sys/block/vd*/queue/read_ahead_kb=512

            [modules]
            tcp_bbr=+r
            nbd=+r nbds_max=2
      recommend:
        - profile: database
          priority: 20
