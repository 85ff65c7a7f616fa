package tools

import "runtime"

const (
	kubernetesVersion = "1.37.2"
	// oldKubernetesVersion is the last that runs on cgroup v1 by default, and the last that conda-forge has.
	oldKubernetesVersion = "1.34.3"
	etcdVersion          = "3.7.0"
	containerdVersion    = "2.4.2"
	influxDBVersion      = "1.8.10"
	linterVersion        = "2.12.2"

	// distro stands for whichever version the host's distribution ships.
	distro = "distro"
)

var versionFlag = []string{"--version"}

// The tools of the test node.
var (
	Kubernetes = Tool{
		Name: "kubernetes", Version: kubernetesVersion, Programs: kubernetesPrograms,
		Sources: []Source{
			OnPath{versionFlag, `v1\.37\.`},
			kubernetesRelease(kubernetesVersion),
			kubernetesSource{kubernetesVersion, withPrefix("k8s.io/kubernetes/cmd/", kubernetesPrograms)},
		},
	}
	OldKubernetes = Tool{
		Name: "old-kubernetes", Version: oldKubernetesVersion, Programs: kubernetesPrograms,
		Sources: []Source{
			OnPath{versionFlag, `v1\.34\.`},
			Conda{
				[]string{
					"kubernetes-server=" + oldKubernetesVersion, "kubernetes-node=" + oldKubernetesVersion,
					"kubernetes-client=" + oldKubernetesVersion,
				},
			},
			kubernetesRelease(oldKubernetesVersion),
		},
	}
	// Etcd is the one that Kubernetes was released with. On an older one its watch cache times out.
	Etcd = Tool{
		Name: "etcd", Version: etcdVersion, Programs: []string{"etcd"},
		Sources: []Source{
			OnPath{versionFlag, `Version: 3\.[6-9]\.`},
			ReleaseArchive{
				"https://github.com/etcd-io/etcd/releases/download/v" + etcdVersion,
				"etcd-v" + etcdVersion + "-linux-" + runtime.GOARCH,
			},
			kubernetesSource{kubernetesVersion, []string{"go.etcd.io/etcd/server/v3"}},
		},
	}
	OldEtcd = Tool{
		Name: "old-etcd", Version: distro, Programs: []string{"etcd"},
		Sources: []Source{
			OnPath{versionFlag, `Version: 3\.[4-9]\.`}, Debian{[]string{"etcd-server"}}, Conda{[]string{"etcd"}},
		},
	}
	Containerd = Tool{
		Name: "containerd", Version: containerdVersion, Programs: containerdPrograms,
		Sources: []Source{
			OnPath{versionFlag, ` v?2\.4\.`},
			GoInstall{Tags: "no_btrfs", Packages: []string{
				"github.com/containerd/containerd/v2/cmd/containerd@v" + containerdVersion,
				"github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2@v" + containerdVersion,
				"github.com/containerd/containerd/v2/cmd/ctr@v" + containerdVersion,
			}},
		},
	}
	// OldContainerd is 1.6 on Debian 12.
	OldContainerd = Tool{
		Name: "old-containerd", Version: distro, Programs: containerdPrograms,
		Sources: []Source{OnPath{versionFlag, ` v?1\.6\.`}, Debian{[]string{"containerd"}}},
	}
	Runc = Tool{
		Name: "runc", Version: distro, Programs: []string{"runc"},
		Sources: []Source{OnPath{versionFlag, `version 1\.[1-9]`}, Debian{[]string{"runc"}}},
	}
	CNI = Tool{
		Name: "cni", Version: distro, Programs: []string{"bridge", "host-local", "loopback"},
		Sources: []Source{Debian{[]string{"containernetworking-plugins"}}},
	}
	// Busybox goes into images, so it has to be the static build, which one on PATH may not be.
	Busybox = Tool{
		Name: "busybox", Version: distro, Programs: []string{"busybox"},
		Sources: []Source{Debian{[]string{"busybox-static"}}},
	}
	InfluxDB = Tool{
		Name: "influxdb", Version: influxDBVersion, Programs: []string{"influxd"},
		Sources: []Source{
			OnPath{[]string{"version"}, `InfluxDB v1\.8\.`},
			GoInstall{Packages: []string{"github.com/influxdata/influxdb/cmd/influxd@v" + influxDBVersion}},
		},
	}
	Docker = Tool{
		Name: "docker", Version: distro, Programs: []string{"dockerd", "docker"},
		Sources: []Source{Debian{[]string{"docker.io"}}},
	}
	// Qemu finds its firmware and modules under [Installed.Root].
	Qemu = Tool{
		Name: "qemu", Version: distro, Programs: []string{"qemu-system-x86_64"},
		Sources: []Source{Debian{[]string{"qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios"}}},
	}
	Mmdebstrap = Tool{
		Name: "mmdebstrap", Version: distro, Programs: []string{"mmdebstrap"},
		Sources: []Source{OnPath{}, Debian{[]string{"mmdebstrap"}}},
	}
	E2fsprogs = Tool{
		Name: "e2fsprogs", Version: distro, Programs: []string{"mke2fs"},
		Sources: []Source{OnPath{}, Debian{[]string{"e2fsprogs"}}},
	}
	// Guest is the virtual node's kernel, Linux 6.12, and its base disk. Raise both versions when guestBuilder changes.
	Guest = Tool{Name: "guest", Version: "4", Sources: []Source{guestBuilder{kernel: "linux-image-6.12-cloud-amd64"}}}
	// OldGuest has Linux 6.1.
	OldGuest = Tool{Name: "old-guest", Version: "4", Sources: []Source{guestBuilder{kernel: "linux-image-cloud-amd64"}}}
	// Java is a JDK, 17 or later.
	Java = Tool{
		Name: "java", Version: "17", Programs: []string{"jlink", "javac"},
		Sources: []Source{OnPath{versionFlag, `^(1[7-9]|[2-9]\d)\b`}, Conda{[]string{"openjdk=17"}}},
	}
	// Redis goes into an image, from [Installed.Root].
	Redis = Tool{
		Name: "redis", Version: distro, Programs: []string{"redis-server"},
		Sources: []Source{Debian{[]string{"redis-server", "redis-tools"}}},
	}
	// Fio goes into an image too.
	Fio = Tool{
		Name: "fio", Version: distro, Programs: []string{"fio"},
		Sources: []Source{Debian{[]string{"fio"}}},
	}
	// Linter is golangci-lint.
	Linter = Tool{
		Name: "golangci-lint", Version: linterVersion, Programs: []string{"golangci-lint"},
		Sources: []Source{
			OnPath{versionFlag, `version v?2\.12\.`},
			Conda{[]string{"golangci-lint=" + linterVersion}},
			GoInstall{Packages: []string{"github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v" + linterVersion}},
		},
	}
)

var (
	kubernetesPrograms = []string{"kubelet", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}
	containerdPrograms = []string{"containerd", "containerd-shim-runc-v2", "ctr"}
)

func kubernetesRelease(version string) Release {
	return Release{"https://dl.k8s.io/release/v" + version + "/bin/linux/" + runtime.GOARCH}
}

func withPrefix(prefix string, names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, prefix+name)
	}
	return paths
}

// NamespaceNode lists what a namespace node needs to start. None of Kubernetes has to be built for it.
func NamespaceNode() []Tool {
	return []Tool{OldKubernetes, OldEtcd, Containerd, Runc, CNI, Busybox, InfluxDB}
}

// VirtualNode lists what a virtual node needs to start.
func VirtualNode() []Tool {
	return []Tool{Kubernetes, Etcd, Containerd, Runc, CNI, Busybox, InfluxDB, Qemu, E2fsprogs, Guest}
}

// All lists every tool.
func All() []Tool {
	return append(VirtualNode(), OldKubernetes, OldEtcd, OldGuest, OldContainerd, Crun, SystemdCrun, Docker, Mmdebstrap,
		Java, Redis, Fio, Kueue, Prometheus, Helm, Actionlint, Linter)
}
