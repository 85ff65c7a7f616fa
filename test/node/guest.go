package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gleaner.dev/gleaner/hack/tools"
	"gleaner.dev/gleaner/test/node/internal/remote"
)

const (
	guestCPUs   = 2
	guestTap    = "tap0"
	guestServer = guestAddress + ":7000"

	guestConsole ServiceName = "qemu"

	// The guest has three spare disks, which show once it loads virtio_blk. They have the speed of a small
	// cloud volume, so that requests queue for the disk and not for the emulated CPUs.
	// The first and the last have it between them, as the volumes of one instance do.
	spareSize  = 2 << 30
	spareSpeed = "throttling.bps-total=125000000,throttling.iops-total=3000"
)

// guestFiles are the files of the node's folder that the guest gets a copy of.
var guestFiles = []string{
	"bin/noded", "bin/workload", "bin/busybox", "bin/kubelet", "bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr",
	"cni/bin/bridge", "cni/bin/host-local", "cni/bin/loopback", "cni/conf/10-pods.conflist",
	"ca.crt", "server.crt", "server.key", "admin.kubeconfig", "kubelet.kubeconfig", "kubelet.yaml", "containerd.toml",
}

// guestBoot runs as the guest's first process. It strips systemd of all that a kubelet doesn't
// need, which shortens both the boot and a daemon-reload.
const guestBoot = `export PATH=/usr/sbin:/usr/bin
cd ` + remote.Dir + `
mkdir logs manifests
modprobe -a virtio_pci virtio_net overlay bridge veth
ip -batch - <<END
link set lo up
address add ` + guestAddress + `/24 dev eth0
link set eth0 up
route add default via ` + bridgeAddress + `
END
rm -rf /lib/systemd/system-generators /lib/systemd/system/*.wants /etc/systemd/system/*.wants
cp -r etc /
cd /
exec /lib/systemd/systemd --unit=testnode.target
`

const guestKernelArgs = "console=ttyS0 quiet panic=-1 root=/dev/nvme0n1 rw rootwait devtmpfs.mount=1 init=" +
	tools.GuestInit +
	// Hardening and watchdogs only cost time under emulation.
	" mitigations=off nokaslr init_on_alloc=0 randomize_kstack_offset=off apparmor=0 audit=0 nowatchdog" +
	" cryptomgr.notests no_timer_check tsc=reliable" +
	" systemd.log_target=console systemd.log_level=warning systemd.show_status=no systemd.default_standard_output=null"

// guestBoots allows for Linux 6.12, which now and then panics in its first second under emulation.
const guestBoots = 3

// bootGuest powers the guest on, and waits for its server.
func (n *Node) bootGuest(ctx context.Context, installed map[string]tools.Installed) error {
	for boot := 1; ; boot++ {
		err := n.bootGuestOnce(ctx, installed)
		if err == nil || boot == guestBoots || !strings.Contains(err.Error(), "Kernel panic") {
			return err
		}
		n.cache.Report("the guest's kernel panicked as it booted; booting it again")
		if err := os.Remove(n.sandbox.path("guest.ext4")); err != nil {
			return err
		}
	}
}

func (n *Node) bootGuestOnce(ctx context.Context, installed map[string]tools.Installed) error {
	if err := n.makeGuestDisk(ctx); err != nil {
		return fmt.Errorf("make the guest's disk: %w", err)
	}
	command, err := n.qemuCommand(installed[tools.Qemu.Name], installed[n.guestTool().Name])
	if err != nil {
		return err
	}
	qemu := &Service{
		name: guestConsole, host: n.control, supervisor: &plainProcess{host: n.control, command: command},
		serves: func(ctx context.Context) error {
			_, err := n.Glob(ctx, "/")
			return err
		},
	}
	if err := qemu.Start(ctx); err != nil {
		return err
	}
	// The guest read its time from a clock that counts whole seconds.
	_, err = n.Run(ctx, "date", fmt.Sprintf("--set=@%.3f", float64(time.Now().UnixMilli())/1000))
	return err
}

func (n *Node) makeGuestDisk(ctx context.Context) error {
	staging := n.sandbox.path("guest")
	for _, name := range guestFiles {
		if err := copyProgram(n.sandbox.path(name), filepath.Join(staging, name)); err != nil {
			return err
		}
	}
	if n.options.Crun {
		if err := os.CopyFS(filepath.Join(staging, crunFolder), os.DirFS(n.sandbox.path(crunFolder))); err != nil {
			return err
		}
	}
	const units = "etc/systemd/system/"
	files := map[string]string{
		"boot":                    guestBoot,
		"etc/hostname":            n.Name + "\n",
		"etc/hosts":               "127.0.0.1 localhost " + n.Name + "\n",
		"etc/resolv.conf":         "",
		units + "testnode.target": "[Unit]\nWants=dbus.service noded.service quota.slice\n",
		// The kernel patches its own code when the first CPU quota comes and the last one goes. Under
		// emulation that hangs the guest now and then, so this empty slice always has one.
		units + "quota.slice":        "[Unit]\nDefaultDependencies=no\n[Slice]\nCPUQuota=100%\n",
		units + "noded.service":      unitFile("noded", []string{onNode("bin/noded"), "serve", "tcp", guestServer}),
		units + "kubelet.service":    unitFile(Kubelet, n.commandLine(Kubelet)),
		units + "containerd.service": unitFile(Containerd, n.commandLine(Containerd)),
	}
	for name, content := range files {
		if err := writeFile(filepath.Join(staging, name), content); err != nil {
			return err
		}
	}
	return errors.Join(n.cache.MakeDisk(ctx, staging, n.sandbox.path("guest.ext4")), os.RemoveAll(staging))
}

func (n *Node) qemuCommand(qemu, guest tools.Installed) (remote.Command, error) {
	modules, err := filepath.Glob(filepath.Join(qemu.Root(), "usr/lib/*/qemu"))
	if err != nil || len(modules) == 0 {
		return remote.Command{},
			fmt.Errorf("qemu's modules are not under %s: remove that folder to install it again", qemu.Dir)
	}
	baseDisk := strings.ReplaceAll(filepath.Join(guest.Dir, tools.GuestDisk), ",", ",,")
	argv := []string{
		"qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-L", filepath.Join(qemu.Root(), "usr/share/qemu"), "-L", filepath.Join(qemu.Root(), "usr/share/seabios"),
		"-smp", strconv.Itoa(guestCPUs), "-m", "4096",
		"-kernel", filepath.Join(guest.Dir, tools.GuestKernel), "-append", guestKernelArgs,
		// With snapshot=on, writes go to an unnamed file in TMPDIR, and the base disk stays as it is.
		"-drive", "if=none,id=root,format=raw,cache=unsafe,snapshot=on,file=" + baseDisk,
		"-drive", "if=none,id=node,format=raw,cache=unsafe,file=" + onNode("guest.ext4"),
		"-device", "nvme,serial=root,drive=root", "-device", "virtio-scsi-pci", "-device", "scsi-hd,drive=node",
		"-netdev", "tap,id=net,script=no,downscript=no,ifname=" + guestTap, "-device", "virtio-net-pci,netdev=net,romfile=",
	}
	for i, group := range []string{"shared", "apart", "shared"} {
		name := fmt.Sprint("spare", i)
		if err := errors.Join(writeFile(n.sandbox.path(name), ""), os.Truncate(n.sandbox.path(name), spareSize)); err != nil {
			return remote.Command{}, err
		}
		argv = append(argv, "-drive",
			fmt.Sprintf("if=none,id=%s,format=raw,cache=unsafe,discard=unmap,file=%s,%s,throttling.group=%s",
				name, onNode(name), spareSpeed, group),
			"-device", "virtio-blk-pci,drive="+name)
	}
	if hasKVM() {
		argv = append(argv, "-accel", "kvm", "-cpu", "host")
	} else {
		argv = append(argv, "-accel", "tcg,thread=multi", "-cpu", emulatedCPU)
	}
	return remote.Command{
		Argv: argv, Env: []string{"QEMU_MODULE_DIR=" + modules[0], "TMPDIR=" + remote.Dir}, Log: logPath(guestConsole),
	}, nil
}

// emulatedCPU has few extensions: emulating AVX and the like costs more than they save.
const emulatedCPU = "qemu64"

// hasKVM says whether the processor has virtualization, and the caller may use it.
// GLEANER_NO_KVM=1 turns it off.
func hasKVM() bool {
	cpus, err := os.ReadFile("/proc/cpuinfo")
	if err != nil || !regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpus) || os.Getenv("GLEANER_NO_KVM") != "" {
		return false
	}
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	return err == nil && device.Close() == nil
}
