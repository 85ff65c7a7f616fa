package bench

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/cpu"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

const (
	// requestShare is what each pod that requests CPU asks for. Three of them fit the node.
	requestShare cpu.Percent = 30
	// awakeShare is the load of the neighbour in MixedAwake.
	awakeShare cpu.Percent = 3
	// work is the CPU time of one RPC.
	work = 250 * time.Microsecond
	// jobTime is the CPU time of one short job.
	jobTime = time.Second

	jobName = "short"
	// hostCgroups is where the service's pod sees the node's cgroup tree.
	hostCgroups = "/host"
)

// Marks are the labels and annotations by which outside agents know a kind of pod.
type Marks struct{ Labels, Annotations map[string]string }

func (m Marks) put(s rig.Spec) {
	if s.Labels == nil {
		s.Labels = map[string]string{}
	}
	maps.Copy(s.Labels, m.Labels)
	s.Annotations = m.Annotations
}

// stage is the pods of one case.
type stage struct {
	*bench
	Case
	service, neighbour *rig.Pod
	// hog is nil if the batch work is short jobs.
	hog      *rig.Pod
	batching bool
}

func (b *bench) setUp(c Case) *stage {
	s := &stage{bench: b, Case: c}
	s.service = b.Create(s.serviceSpec())
	if c.Placement.mixed() {
		s.neighbour = b.Create(s.neighbourSpec())
	}
	threads := strconv.Itoa(2 * b.CPUs)
	switch c.Batch {
	case Spinner:
		s.hog = b.Create(s.batchSpec(1, "spin", "-threads", threads))
	case Streamer:
		s.hog = b.Create(s.batchSpec(1, "spin", "-threads", threads, "-stream", "64"))
	case Jobs:
	}
	for _, p := range s.pods() {
		b.Eventually(p.Name+" runs", p.Running)
	}
	s.batching = s.hog != nil
	return s
}

func (s *stage) pods() []*rig.Pod {
	pods := []*rig.Pod{s.service}
	for _, p := range []*rig.Pod{s.neighbour, s.hog} {
		if p != nil {
			pods = append(pods, p)
		}
	}
	return pods
}

func (s *stage) tearDown() {
	s.runBatch(s.hog != nil) // A stopped process would sit out its grace period.
	s.Remove(s.pods()...)
}

func (s *stage) request() cpu.Millicores { return requestShare.Of(s.Size()) }

func (s *stage) serviceSpec() rig.Spec {
	spec := rig.NewPod("service", "serve", "-work", work.String()).CPU(s.request(), 0)
	if s.Service == Redis {
		spec.Main().Image, spec.Main().Args = s.redisImage(), nil
		spec.Main().Command = []string{"sh", "-c", fmt.Sprintf(
			`trap exit TERM; for port in $(seq %d %d); do redis-server --bind 127.0.0.1 --port $port --save '' & done; wait`, report.Port, report.Port+s.CPUs-1)}
	}
	if s.Placement != BurstableFree && s.Placement != Burstable && s.Placement != MixedBurstable {
		spec.Guaranteed(s.request())
		spec.Main().Resources.Limits[corev1.ResourceMemory] = resource.MustParse(fmt.Sprint(128*s.CPUs, "Mi"))
		spec.Main().Resources.Requests = spec.Main().Resources.Limits
	}
	spec.Spec.Volumes = []corev1.Volume{{Name: "cgroups", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/sys/fs/cgroup"}}}}
	spec.Main().VolumeMounts = []corev1.VolumeMount{{Name: "cgroups", MountPath: hostCgroups, ReadOnly: true}}
	return spec.With(s.HP.put)
}

func (s *stage) neighbourSpec() rig.Spec {
	spec, share := rig.NewPod("neighbour").CPU(s.request(), 0), awakeShare
	if s.Placement == MixedBurstable {
		spec, share = spec.Guaranteed(s.request()), requestShare
	}
	if s.Placement != Mixed {
		spec.Main().Command = []string{"sh", "-c", fmt.Sprintf(
			`trap exit TERM; workload serve -work %v & while :; do workload load -target 127.0.0.1 -rate %.0f -for 1m; done & wait`, work, s.rate(RPC, share))}
	}
	return spec.With(s.HP.put)
}

// batchSpec is one of several pods that together make the batch work's request.
func (s *stage) batchSpec(pods int, args ...string) rig.Spec {
	spec := rig.NewPod("batch", args...).BE()
	if s.Placement != BurstableFree && s.Placement != GuaranteedFree {
		spec.CPU(cmp.Or(s.BERequest, s.request())/cpu.Millicores(pods), 0)
	}
	return spec.With(s.BE.put)
}

// runBatch starts or stops the batch work.
func (s *stage) runBatch(on bool) {
	jobs := s.Client.BatchV1().Jobs("default")
	switch {
	case on == s.batching:
	case s.hog != nil && on:
		s.hog.Signal("CONT")
	case s.hog != nil:
		s.hog.Signal("STOP")
	case on:
		parallel := 2 * s.CPUs
		pod := s.batchSpec(parallel, "spin", "-threads", "1", "-cpu", jobTime.String())
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
		_, err := jobs.Create(s.Ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: jobName}, Spec: batchv1.JobSpec{
			Parallelism: new(int32(parallel)), Completions: new(int32(100_000)),
			Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
		}}, metav1.CreateOptions{})
		s.Must(err)
	default:
		s.Kube("delete", "job", jobName, "--cascade=foreground")
	}
	s.batching = on
}

// usageFile returns the file with a cgroup's CPU time, as the service's pod sees it.
func (s *stage) usageFile(dir string) string {
	if s.V2 {
		return strings.Replace(dir, "/sys/fs/cgroup", hostCgroups, 1) + "/cpu.stat"
	}
	return strings.Replace(dir, "/sys/fs/cgroup/cpu", hostCgroups+"/cpuacct", 1) + "/cpuacct.usage"
}
