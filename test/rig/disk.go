package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/workload/report"
)

// Disk is a folder of the node, on a disk that tests may load.
type Disk struct {
	r   *Rig
	Dir string
	// Name and Number are those of the device that a bound must name, such as vda and 254:0.
	Name, Number string
}

// FileSystem is what a spare disk is formatted with.
type FileSystem string

// The file systems, each with its default options.
const (
	Ext4 FileSystem = "ext4"
	XFS  FileSystem = "xfs"
)

// Disk returns the host's disk on a namespace node, and else the first spare one with ext4. It is emptied when the test
// ends.
func (r *Rig) Disk() *Disk {
	r.Helper()
	if r.Kind == node.Virtual {
		return r.Format(r.SpareDisk(0), Ext4)
	}
	return r.OwnDisk()
}

// SpareDisks is a config with which the agent bounds a virtual node's spare disks too. It changes nothing on other
// kernels.
const SpareDisks = "disk.removableDisks: true\n"

// OwnDisk returns the disk that the node runs from. On a virtual node that is as fast as the emulation.
func (r *Rig) OwnDisk() *Disk {
	r.Helper()
	dir := map[node.Kind]string{node.Namespace: node.ScratchDir, node.Virtual: "/var/scratch"}[r.Kind]
	r.Sh(`mkdir -p "$1"`, dir)
	r.Cleanup(func() { r.Sh(`rm -rf "$1"/*`, dir) })
	return r.diskAt(dir)
}

// SpareDisk returns the path of one of a virtual node's three spare disks. The first and the last share one cap.
func (r *Rig) SpareDisk(index int) string {
	r.Helper()
	return "/dev/" +
		strings.Fields(r.Sh("modprobe virtio_blk; ls /sys/bus/virtio/drivers/virtio_blk/virtio*/block | grep ^vd"))[index]
}

// Format makes a file system on a spare disk, or on what was made of one, and mounts it until the test ends.
func (r *Rig) Format(device string, kind FileSystem) *Disk {
	r.Helper()
	dir := "/mnt/" + path.Base(device)
	mkfs := map[FileSystem]string{
		Ext4: "mkfs.ext4 -qF -E lazy_itable_init=0,lazy_journal_init=0", XFS: "mkfs.xfs -qf",
	}[kind]
	r.Sh(mkfs+` "$1"; mkdir -p "$2"; mount "$1" "$2"`, device, dir)
	r.Cleanup(func() { r.Sh(`rm -rf "$1"/* || :; umount -l "$1"`, dir) }) // The disk may have been pulled.
	return r.diskAt(dir)
}

// DiskOf returns a spare disk by its path. It has no folder.
func (r *Rig) DiskOf(device string) *Disk {
	r.Helper()
	return &Disk{r: r, Name: path.Base(device), Number: strings.TrimSpace(r.Sh(`stat -c %Hr:%Lr "$1"`, device))}
}

func (r *Rig) diskAt(dir string) *Disk {
	r.Helper()
	d := &Disk{r: r, Dir: dir}
	_, err := fmt.Sscan(r.Sh(
		`cd -P /sys/dev/block/$(stat -c %Hd:%Ld "$1"); [ ! -e partition ] || cd ..; echo "${PWD##*/}"; cat dev`, dir),
		&d.Name, &d.Number)
	r.Must(err)
	return d
}

// On mounts a disk's folder at [DiskDir].
func (s Spec) On(d *Disk) Spec {
	return s.mount(DiskDir, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: d.Dir}})
}

// DiskWork is what a service does for each request.
type DiskWork string

// The kinds of work, by the workload's flags.
const (
	RandomRead DiskWork = "read"
	LogSync    DiskWork = "sync"
)

// DiskService is a running pod that goes to a disk for each request.
type DiskService struct{ *Pod }

// Serve starts a service.
func (d *Disk) Serve(work DiskWork) DiskService {
	d.r.Helper()
	return d.ServeWith(work, units.Core/2)
}

// ServeWith is Serve with a CPU request of the caller's.
func (d *Disk) ServeWith(work DiskWork, request units.Millicores) DiskService {
	d.r.Helper()
	p := d.r.Start(NewPod(string(work), "serve", "-work=0",
		fmt.Sprintf("-%s=%s/%[1]s", work, DiskDir)).On(d).CPU(request, 0))
	d.r.Eventually("the service is ready", func() error {
		return Want(strings.Contains(p.Log(), "serving"), "it said %q", p.Log())
	})
	return DiskService{p}
}

// Load sends the service requests for a while, from within its pod. The flags are those of `workload load`.
func (s DiskService) Load(span time.Duration, flags ...string) (trace report.Trace, err error) {
	exec := []string{"exec", s.Name, "--", "workload"}
	out, err := s.r.Kubectl(s.r.Ctx, "", slices.Concat(exec, s.r.loadArgs(span), flags, []string{"-trace"})...)
	if err != nil {
		return trace, err
	}
	return trace, json.Unmarshal([]byte(out), &trace)
}

// LoadDaemon is [DiskService.Load] for a `workload serve` that runs outside pods.
func (d *Disk) LoadDaemon(span time.Duration) (report.Latency, error) {
	out, err := d.r.Run(d.r.Ctx, append([]string{node.WorkloadPath}, d.r.loadArgs(span)...)...)
	if err != nil {
		return report.Latency{}, err
	}
	return report.Parse(out)
}

// loadArgs gives an emulated node fewer requests.
func (r *Rig) loadArgs(span time.Duration) []string {
	rate := map[node.Kind]string{node.Namespace: "300", node.Virtual: "50"}[r.Kind]
	return []string{"load", "-target", "127.0.0.1", "-rate", rate, "-for", span.String()}
}

// Fio returns a BE pod that runs a job of fio without end, on a file of its own. The node needs [node.Node.LoadFio].
func (d *Disk) Fio(name string, size units.Bytes, options ...string) Spec {
	s := NewPod(name, append([]string{
		"--name=" + name, "--filename=" + DiskDir + "/" + name, fmt.Sprintf("--size=%d", size), "--time_based",
		"--runtime=24h", "--thread", "--eta=never",
	}, options...)...).BE().On(d)
	s.Main().Image, s.Main().Command = node.FioImage, []string{"fio"}
	return s
}

// The options of fio for a pod that loads a disk flat out.
var (
	DirectWrites = []string{"--rw=write", "--bs=1M", "--direct=1", "--ioengine=libaio", "--iodepth=32"}
	CachedWrites = []string{"--rw=write", "--bs=1M"}
	DirectReads  = []string{"--rw=read", "--bs=1M", "--direct=1", "--ioengine=libaio", "--iodepth=32"}
)

// Moved returns all that has been read from the disk and written to it, by anyone.
func (d *Disk) Moved() units.Bytes {
	d.r.Helper()
	text, err := d.r.ReadFile(d.r.Ctx, "/sys/dev/block/"+d.Number+"/stat")
	d.r.Must(err)
	var read, written, other units.Bytes
	_, err = fmt.Sscan(string(text), &other, &other, &read, &other, &other, &other, &written)
	d.r.Must(err)
	return (read + written) * 512
}

// diskFiles reads the files at and below a pod's cgroup that hold its limits on disks.
func (p *Pod) diskFiles() (map[string]string, error) {
	return p.r.ReadFiles(p.r.Ctx, BlkIODir(p.Dir), "io.max", "blkio.throttle.read_bps_device",
		"blkio.throttle.write_bps_device",
		"blkio.throttle.read_iops_device", "blkio.throttle.write_iops_device")
}

// BlkIODir returns the folder of the disk controls of the cgroup that is at dir for the CPU controller.
func BlkIODir(dir string) string {
	return strings.Replace(dir, "/sys/fs/cgroup/cpu/", "/sys/fs/cgroup/blkio/", 1)
}

// Limits returns the tightest limits on the disk that any of a pod's cgroups has. It shares no code with the agent.
func (d *Disk) Limits(p *Pod) (limits units.DiskRates, err error) {
	files, err := p.diskFiles()
	for file, text := range files {
		for line := range strings.Lines(text) {
			rest, ours := strings.CutPrefix(line, d.Number+" ")
			for word := range strings.FieldsSeq(rest) {
				key, value, v2 := strings.Cut(word, "=")
				if !v2 {
					key, value = path.Base(file), word
				}
				n, _ := strconv.ParseInt(value, 10, 64) // "max" is none.
				var found units.DiskRates
				switch {
				case !ours:
				case key == "rbps" || strings.Contains(key, "read_bps"):
					found.Read.Bytes = units.Throughput(n)
				case key == "wbps" || strings.Contains(key, "write_bps"):
					found.Write.Bytes = units.Throughput(n)
				case key == "riops" || strings.Contains(key, "read_iops"):
					found.Read.Ops = units.IOPS(n)
				default:
					found.Write.Ops = units.IOPS(n)
				}
				limits = limits.Tighter(found)
			}
		}
	}
	return limits, err
}

// Limited returns a check of a pod's limits on the disk.
func (d *Disk) Limited(p *Pod, ok func(units.DiskRates) bool) func() error {
	return func() error {
		limits, err := d.Limits(p)
		return cmp.Or(err, Want(ok(limits), "%s has the limits %+v on %s", p.Name, limits, d.Name))
	}
}

// NoLimits is for [Disk.Limited].
func NoLimits(limits units.DiskRates) bool { return limits == units.DiskRates{} }

// WritesBounded is true of a limit on both bytes and requests.
func WritesBounded(limits units.DiskRates) bool {
	return limits.Write.Bytes > 0 && limits.Write.Ops > 0
}

// SetWriteLimit does what another writer would: to the pod on v2, and to its first container on v1. 0 is none.
func (d *Disk) SetWriteLimit(p *Pod, limit units.Throughput) {
	d.r.Helper()
	file, value := p.Dir+"/io.max", fmt.Sprintf("wbps=%d", limit)
	if !d.r.V2 {
		file, value = BlkIODir(p.State().Main().Dir)+"/blkio.throttle.write_bps_device", fmt.Sprintf("%d", limit)
	} else if limit == 0 {
		value = "wbps=max"
	}
	d.r.Must(d.r.WriteFile(d.r.Ctx, file, []byte(d.Number+" "+value)))
}

// Speed measures what the disk moves for a while.
func (d *Disk) Speed(span time.Duration) units.Throughput {
	before, began := d.Moved(), time.Now()
	time.Sleep(span)
	return (d.Moved() - before).Over(time.Since(began))
}

// Pull removes a spare disk from the running node, until the test ends.
func (d *Disk) Pull() {
	d.r.Helper()
	device := strings.TrimSpace(d.r.Sh(`basename $(readlink -f /sys/block/$1/device)`, d.Name))
	d.r.Sh(`echo $1 >/sys/bus/virtio/drivers/virtio_blk/unbind`, device)
	d.r.Cleanup(func() { d.r.Sh(`echo $1 >/sys/bus/virtio/drivers/virtio_blk/bind`, device) })
}
