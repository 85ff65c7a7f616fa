package tools

import "runtime"

const (
	kubernetesVersion = "1.34.3"
	containerdVersion = "2.4.2"
	influxDBVersion   = "1.8.10"
	linterVersion     = "2.12.2"

	// distro stands for whichever version the host's distribution ships.
	distro = "distro"
)

var versionFlag = []string{"--version"}

// The tools of the test node.
var (
	Kubernetes = Tool{
		Name: "kubernetes", Version: kubernetesVersion,
		Programs: []string{"kubelet", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"},
		Sources: []Source{
			OnPath{versionFlag, `v1\.34\.`},
			Conda{[]string{"kubernetes-server=" + kubernetesVersion, "kubernetes-node=" + kubernetesVersion, "kubernetes-client=" + kubernetesVersion}},
			Release{"https://dl.k8s.io/release/v" + kubernetesVersion + "/bin/linux/" + runtime.GOARCH},
		},
	}
	Etcd = Tool{
		Name: "etcd", Version: distro, Programs: []string{"etcd"},
		Sources: []Source{OnPath{versionFlag, `Version: 3\.[4-9]\.`}, Debian{[]string{"etcd-server"}}, Conda{[]string{"etcd"}}},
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
	// Guest is the virtual node's kernel and base disk. Raise its version when guestBuilder changes.
	Guest = Tool{Name: "guest", Version: "2", Sources: []Source{guestBuilder{}}}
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

var containerdPrograms = []string{"containerd", "containerd-shim-runc-v2", "ctr"}

// NamespaceNode lists what a namespace node needs to start.
func NamespaceNode() []Tool {
	return []Tool{Kubernetes, Etcd, Containerd, Runc, CNI, Busybox, InfluxDB}
}

// VirtualNode lists what a virtual node needs to start.
func VirtualNode() []Tool { return append(NamespaceNode(), Qemu, E2fsprogs, Guest) }

// All lists every tool.
func All() []Tool {
	return append(VirtualNode(), OldContainerd, Crun, SystemdCrun, Docker, Mmdebstrap, Java, Redis, Fio, Prometheus, Helm, Actionlint, Linter)
}
