package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// The files in the folder of [Guest].
const (
	GuestKernel = "vmlinuz"
	GuestDisk   = "root.ext4"
)

// GuestInit is the guest's first process. It mounts the second disk on /var/lib/testnode and hands
// over to the script "boot" there, so that the base disk holds nothing that changes between runs.
// That disk is SCSI, because Linux 6.12 numbers NVMe disks in the order in which they answer.
const GuestInit = "/sbin/testnode-init"

const guestInitScript = `#!/bin/sh -e
mkdir -p /var/lib/testnode
PATH=/usr/sbin:/usr/bin modprobe -a virtio_pci virtio_scsi sd_mod
until [ -e /dev/sda ]; do sleep 0.1; done
mount -t ext4 /dev/sda /var/lib/testnode
exec /bin/sh -e /var/lib/testnode/boot
`

// The cloud kernel has NVMe and ext4 built in and boots with no initramfs. Its package insists on a
// tool to make one, and tiny-initramfs is the quickest.
const guestPackages = "systemd,systemd-sysv,dbus,kmod,iproute2,runc,tiny-initramfs,e2fsprogs,xfsprogs,dmsetup,fdisk"

// guestBuilder makes a minimal Debian 12 with systemd. It needs root.
type guestBuilder struct {
	// kernel is the name of its package.
	kernel string
}

func (guestBuilder) String() string { return "mmdebstrap" }

func (b guestBuilder) Install(ctx context.Context, cache *Cache, _ Tool, into Installed) error {
	mmdebstrap, err := cache.Install(ctx, Mmdebstrap)
	if err != nil {
		return err
	}
	root := into.Root()
	// In unshare mode its mounts stay in a namespace of its own, even if it is killed.
	cmd := exec.CommandContext(ctx, mmdebstrap.Path("mmdebstrap"), "--mode=unshare", "--variant=essential",
		"--architectures=amd64", "--include="+guestPackages+","+b.kernel, "--dpkgopt=force-unsafe-io", "bookworm", root)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	if _, err := output(cmd); err != nil {
		return err
	}

	kernel, err := filepath.EvalSymlinks(filepath.Join(root, "vmlinuz"))
	if err != nil {
		return fmt.Errorf("find the guest's kernel: %w", err)
	}
	if err := os.Rename(kernel, filepath.Join(into.Dir, GuestKernel)); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(root, GuestInit), []byte(guestInitScript), 0o755); err != nil {
		return err
	}
	if err := cache.MakeDisk(ctx, root, filepath.Join(into.Dir, GuestDisk)); err != nil {
		return err
	}
	return os.RemoveAll(root)
}

// MakeDisk writes a sparse ext4 image of 2 GiB that holds a copy of a folder.
func (c *Cache) MakeDisk(ctx context.Context, folder, image string) error {
	e2fsprogs, err := c.Install(ctx, E2fsprogs)
	if err != nil {
		return err
	}
	_, err = output(exec.CommandContext(ctx, e2fsprogs.Path("mke2fs"), "-q", "-t", "ext4", "-O", "^has_journal",
		"-E", "lazy_itable_init=0", "-d", folder, image, "2G"))
	return err
}
