package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

const (
	// scriptFile is at the same path on the node and in the pods.
	scriptFile = "/run/bench/script.json"
	// hostRoot is where the services' pods see the node's cgroup tree.
	hostRoot = "/host"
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

// stage is the HP pods of one case, under load.
type stage struct {
	*bench
	Case
	members []*member
	// batchRequest is what batch work requests in all, as a share of the node.
	batchRequest units.Percent
	script       report.Script
}

func (b *bench) setUp(c Case) *stage {
	s := &stage{bench: b, Case: c}
	s.members, s.batchRequest = c.layout()
	s.direct(floorSide)
	var specs []rig.Spec
	for _, m := range s.members {
		specs = append(specs, s.specOf(m))
	}
	for i, pod := range b.StartAll(specs...) {
		s.members[i].pod = pod
	}
	s.calibrate()
	if !c.Load.steady() { // That load has a client of its own.
		delete(s.script.Rates, s.members[0].name)
	}
	s.direct(aloneSide)
	return s
}

// changeTo keeps the HP pods if only the batch work differs.
func (s *stage) changeTo(c Case) *stage {
	if c.Service == s.Service && c.Load == s.Load && c.Placement.services() == s.Placement.services() {
		s.Case = c
		return s
	}
	s.tearDown()
	return s.setUp(c)
}

func (s *stage) tearDown() {
	var pods []*rig.Pod
	for _, m := range s.members {
		pods = append(pods, m.pod)
	}
	s.Remove(pods...)
	s.Sh(`find "$1" -name '*-*.json' -delete`, path.Dir(scriptFile))
}

// direct has some sides take turns, and returns the first turn in which all programs know of it.
func (s *stage) direct(sides ...report.Side) report.Turn {
	s.script.Sides = sides
	text, err := json.Marshal(s.script)
	s.Must(err)
	s.Must(s.WriteFile(s.Ctx, scriptFile, text))
	return report.TurnAt(s.now()) + 1
}

// now is the node's time, which a virtual node keeps for itself.
func (s *stage) now() time.Time {
	nanoseconds, err := strconv.ParseInt(strings.TrimSpace(s.Sh("date +%s%N")), 10, 64)
	s.Must(err)
	return time.Unix(0, nanoseconds)
}

// rate returns the requests a second with which a pod needs a share of the node.
func (s *stage) rate(m *member, share units.Percent) float64 {
	return float64(share) / 100 * float64(s.CPUs) / m.perRequest.Seconds()
}

// calibrate finds the rates that give each pod its load, with the CPUs kept awake. The cost of a
// request falls as the rate rises, so it takes two steps from a guess.
func (s *stage) calibrate() {
	const steps, overhead = 2, 150 * time.Microsecond
	s.script.Rates, s.script.Usage, s.script.Counter = map[string]float64{}, s.usageFiles(nil), s.members[0].name
	for step := 0; ; step++ {
		for _, m := range s.members {
			if step == 0 {
				m.perRequest = m.work() + overhead
			}
			s.script.Rates[m.name] = s.rate(m, m.load)
		}
		if step == steps {
			return
		}
		s.direct(floorSide)
		s.Eventually("the clients are at work", s.clientsWork)
		samples := s.samples(s.members[0], s.direct(floorSide), 2)
		for i, m := range s.members {
			var used, elapsed time.Duration
			for _, sample := range samples {
				used, elapsed = used+sample.To.Used[1+i]-sample.From.Used[1+i], elapsed+sample.To.At-sample.From.At
			}
			if m.load > 0 && !m.daemon { // A daemon has too few requests to tell.
				s.Must(rig.Want(used > 0, "%s used no CPU:\n%s", m.name, m.pod.Log()))
				m.perRequest = time.Duration(float64(used) / (s.script.Rates[m.name] * elapsed.Seconds()))
			}
		}
	}
}

// clientsWork checks that each client has written a sample: one may start well after its pod.
func (s *stage) clientsWork() error {
	for _, m := range s.members {
		files, err := s.Glob(s.Ctx, path.Join(path.Dir(scriptFile), m.name+"-*.json"))
		if err != nil || m.load > 0 && len(files) == 0 {
			return cmp.Or(err, fmt.Errorf("%s has written nothing", m.name))
		}
	}
	return nil
}

func (m *member) work() time.Duration {
	if m.daemon {
		return chore
	}
	return work
}

// redisServers is 0 for a pod that runs none.
func (s *stage) redisServers(m *member) int {
	if s.Service == Redis && m.measured {
		return s.CPUs
	}
	return 0
}

// specOf puts a server and its client into one container.
func (s *stage) specOf(m *member) rig.Spec {
	spec := rig.NewPod(m.name).CPU(m.request.Of(s.Size()), 0)
	if m.guaranteed {
		spec.Guaranteed(m.request.Of(s.Size()))
		spec.Main().Resources.Limits[corev1.ResourceMemory] = resource.MustParse(fmt.Sprint(128*s.CPUs, "Mi"))
	}
	server := fmt.Sprintf("workload serve -work %v &", m.work())
	if servers := s.redisServers(m); servers > 0 {
		spec.Main().Image = s.redisImage()
		const redis = "for port in $(seq %d %d); do redis-server --bind 127.0.0.1 --port $port --save '' & done;"
		server = fmt.Sprintf(redis, report.Port, report.Port+servers-1)
	}
	if m.load > 0 {
		// The client fails until Redis listens.
		const both = "trap exit TERM; %s until workload client -script %s -name %s -redis %d; do sleep 1; done & wait"
		spec.Main().Command = []string{"sh", "-c", fmt.Sprintf(both, server, scriptFile, m.name, s.redisServers(m))}
	}
	mount(spec, "cgroups", "/sys/fs/cgroup", hostRoot+"/sys/fs/cgroup").ReadOnly = true
	return spec.With(mountScript).With(s.HP.put)
}

func mountScript(spec rig.Spec) { mount(spec, "script", path.Dir(scriptFile), path.Dir(scriptFile)) }

func mount(spec rig.Spec, name, from, to string) *corev1.VolumeMount {
	main := spec.Main()
	source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: from}}
	spec.Spec.Volumes = append(spec.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: to})
	return &main.VolumeMounts[len(main.VolumeMounts)-1]
}

// usageFiles lists the CPU time of all pods and then of each HP pod, as the services' pods see it.
func (s *stage) usageFiles(agent *rig.Pod) []string {
	files := []string{hostRoot + s.usageFile(s.Kubepods)}
	for _, m := range s.members {
		files = append(files, hostRoot+s.usageFile(m.pod.Dir))
	}
	if agent != nil {
		files = append(files, hostRoot+s.usageFile(agent.Dir))
	}
	return files
}

func (b *bench) usageFile(dir string) string {
	if b.V2 {
		return dir + "/cpu.stat"
	}
	return strings.Replace(dir, "/cpu/", "/cpuacct/", 1) + "/cpuacct.usage"
}

// samples waits for some of a client's turns.
func (s *stage) samples(m *member, first report.Turn, turns int) []report.Sample {
	samples := make([]report.Sample, turns)
	time.Sleep(report.Written(first + report.Turn(turns-1)).Add(report.Settling / 5).Sub(s.now()))
	for i := range samples {
		s.Eventually(m.name+" has written a sample", func() error {
			text, err := s.ReadFile(s.Ctx, report.SampleFile(scriptFile, m.name, first+report.Turn(i)))
			if err != nil {
				return err
			}
			return json.Unmarshal(text, &samples[i])
		})
	}
	return samples
}
