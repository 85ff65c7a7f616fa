package rig

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/test/workload/report"
)

// The label and the annotations' prefix are spelled out here, like [ClassLabel].
const (
	QoSLabel  = "hyperpilot.io/qos"
	SLOPrefix = "gleaner.dev/slo-"
)

// SLO describes a pod of `workload slo`.
type SLO struct {
	// Target is for the 99th percentile. Without one the pod has the label, but no annotations.
	Target time.Duration
	// Each request waits Base, by default 5 ms, and Penalty for each core that Neighbour uses.
	Base, Penalty time.Duration
	// Neighbour is a cgroup that exists already, such as a [Pod.Dir] or a [Rig.QoSDir].
	Neighbour string
}

// QoSPod returns a QoS application. It is Burstable, and requests 200m.
func (r *Rig) QoSPod(name string, slo SLO, args ...string) Spec {
	s := NewPod(name, append([]string{"slo", "-base", cmp.Or(slo.Base, 5*time.Millisecond).String()}, args...)...).
		CPU(200, 0)
	s.Labels = map[string]string{QoSLabel: "true"}
	if slo.Target > 0 {
		s.Annotations = map[string]string{
			SLOPrefix + "port": strconv.Itoa(report.SLOPort), SLOPrefix + "metric": report.SLOMetric,
			SLOPrefix + "target": slo.Target.String(),
		}
	}
	if slo.Neighbour != "" {
		dir := slo.Neighbour
		if !r.V2 {
			dir = strings.Replace(dir, "/sys/fs/cgroup/cpu/", "/sys/fs/cgroup/cpuacct/", 1)
		}
		s.Main().Args = append(s.Main().Args, "-penalty", slo.Penalty.String(), "-usage",
			"/neighbour/"+r.Pick("cpuacct.usage", "cpu.stat"))
		s.Main().VolumeMounts = []corev1.VolumeMount{{Name: "neighbour", MountPath: "/neighbour", ReadOnly: true}}
		s.Spec.Volumes = []corev1.Volume{
			{Name: "neighbour", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir}}},
		}
	}
	return s
}

// Service is a running pod of `workload slo`.
type Service struct {
	*Pod
	// Address is its IP and port.
	Address string
}

// Serve starts a [Rig.QoSPod], and waits until it answers.
func (r *Rig) Serve(spec Spec) *Service {
	r.Helper()
	return r.ServeAll(spec)[0]
}

// ServeAll is Serve for several pods at once.
func (r *Rig) ServeAll(specs ...Spec) []*Service {
	r.Helper()
	var services []*Service
	for _, p := range r.StartAll(specs...) {
		s := &Service{p, net.JoinHostPort(p.Object().Status.PodIP, strconv.Itoa(report.SLOPort))}
		r.Eventually(p.Name+" answers", func() error { return s.post("work") })
		services = append(services, s)
	}
	return services
}

// Cause sets whether the neighbour slows the service. At the start it does.
func (s *Service) Cause(on bool) { s.r.Must(s.post("cause/" + strconv.FormatBool(on))) }

// Delay makes each request that much slower, whatever the neighbour does.
func (s *Service) Delay(extra time.Duration) { s.r.Must(s.post("delay/" + extra.String())) }

// Fault sets how the service answers scrapes.
func (s *Service) Fault(fault report.Fault) { s.r.Must(s.post("fault/" + string(fault))) }

// Seconds returns what the service itself has measured so far.
func (s *Service) Seconds() []report.Second {
	s.r.Helper()
	text, err := s.r.Client.CoreV1().Pods(s.Namespace).GetLogs(s.Name, &corev1.PodLogOptions{}).DoRaw(s.r.Ctx)
	s.r.Must(err)
	seconds, err := report.ParseSeconds(string(text))
	s.r.Must(err)
	return seconds
}

func (s *Service) post(path string) error {
	client := http.Client{
		Timeout: 20 * time.Second, Transport: &http.Transport{DialContext: s.r.Dial, DisableKeepAlives: true},
	}
	response, err := client.Post("http://"+s.Address+"/"+path, "", nil)
	if err != nil {
		return fmt.Errorf("tell %s: %w", s.Name, err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return cmp.Or(err, Want(response.StatusCode == http.StatusOK, "%s answers %s: %s", s.Name, response.Status, body))
}

// Target changes the pod's target for its latency.
func (s *Service) Target(target time.Duration) {
	s.r.Helper()
	s.patch(fmt.Sprintf(`{"metadata":{"annotations":{%q:"%v"}}}`, SLOPrefix+"target", target))
}

// Watch sets the pod's QoS label.
func (s *Service) Watch(on bool) {
	s.r.Helper()
	s.patch(fmt.Sprintf(`{"metadata":{"labels":{%q:"%t"}}}`, QoSLabel, on))
}

// Unit says what the buckets of the pod's histogram count.
func (s *Service) Unit(unit string) {
	s.r.Helper()
	s.patch(fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, SLOPrefix+"unit", unit))
}
