package e2e

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

// A request never takes less than serviceTime, however idle the machine, and so always misses tooTight.
const (
	serviceTime = 40 * time.Millisecond
	tooTight    = 10 * time.Millisecond
	roomy       = time.Minute
)

func awaitRecord(r *rig.Rig, agent *rig.Agent, what string, ok func(*rig.Status) bool) (record *rig.Status) {
	r.Helper()
	r.Eventually(what, func() error {
		record = agent.Status()
		return rig.Want(ok(record), "the status has %+v and %+v", record.Feedback, record.Sources)
	})
	return record
}

// agrees reports whether the service itself saw about that latency in some second.
func agrees(service *rig.Service, latency time.Duration) bool {
	return slices.ContainsFunc(service.Seconds(), func(s report.Second) bool {
		return (s.P99 - latency).Abs() < latency/5
	})
}

func histogramSource(r *rig.Rig) {
	agent := r.Deploy()
	service := r.Serve(r.QoSPod("shop", rig.SLO{Target: roomy, Base: serviceTime}))
	app := "default/" + service.Name

	record := awaitRecord(r, agent, "the pod is refused", func(s *rig.Status) bool { return s.Sources.Failing == 1 })
	agent.Ticks(3)
	var seconds []report.Second
	r.Eventually("the service reports", func() error {
		seconds = service.Seconds()
		return rig.Want(len(seconds) >= 3, "it has printed %v", seconds)
	})
	expect(r, record.Feedback.Source != stats.SLO && seconds[len(seconds)-1].Scrapes == 0,
		"its namespace is not allowed, yet: %+v, %+v", record.Feedback, seconds)
	expect(r, agent.Said("add it to slo.namespaces") == 1, "how to allow it was not said once:\n%s", agent.Log())

	r.Kube("-n", rig.AgentNamespace, "patch", "configmap", "gleaner", "-p",
		`{"data":{"config.yaml":"slo: {namespaces: [default]}"}}`)
	r.Remove(agent.Pod) // The kubelet would take up to a minute to update the file.
	agent = r.Deployed()
	f := awaitRecord(r, agent, "the latency is the service's", func(s *rig.Status) bool {
		return s.Feedback.Source == stats.SLO && s.Feedback.Band == stats.Growing && agrees(service, s.Feedback.Latency)
	}).Feedback
	expect(r, f.App == app && f.Slack == stats.SlackOf(roomy, f.Latency), "the status has %+v", f)

	service.Target(tooTight)
	service.Delay(serviceTime)
	awaitRecord(r, agent, "the target is missed", func(s *rig.Status) bool {
		return s.Feedback.Violated() && s.Feedback.Latency > 2*serviceTime
	})
	r.Eventually("InfluxDB has the slack and the latency", func() error {
		rows, err := r.Influx(r.Ctx,
			`SELECT slack, latency FROM cpu_quota WHERE qos_app = '`+app+`' AND slack < 0 AND latency > 80`)
		if len(rows) == 0 {
			return fmt.Errorf("it has no such point (error: %v)", err)
		}
		slack, _ := strconv.ParseFloat(rows[0]["slack"], 64)
		milliseconds, _ := strconv.ParseFloat(rows[0]["latency"], 64)
		return rig.Want(math.Abs(slack-(10-milliseconds)/10) < 0.01, "they do not fit a target of 10 ms: %v", rows[0])
	})

	r.Remove(service.Pod)
	awaitRecord(r, agent, "the source is gone", func(s *rig.Status) bool {
		return s.Feedback.Source != stats.SLO && s.Sources.OK == 0
	})
	noErrorsLogged(r, agent)
}

func badSources(r *rig.Rig) {
	causes := map[report.Fault]string{
		report.Hang: "slo.timeout", report.Flood: "larger than", report.NaN: "not a number", report.Negative: "negative",
		report.Huge: "huge",
	}
	var specs []rig.Spec
	for fault := range causes {
		// If any of these were believed, its target would stop all BE work.
		specs = append(specs,
			r.QoSPod(string(fault), rig.SLO{Target: time.Microsecond}, "-fault", string(fault), "-rate", "50"))
	}
	services := r.ServeAll(specs...)
	agent := r.Acting(rig.Launch{Config: "slo: {namespaces: [default], timeout: 4s}"})
	stop := r.Throughout("there is no signal", func() error {
		metrics, err := agent.Scrape()
		_, known := metrics[`gleaner_slack_ratio{source="slo"}`]
		return rig.Want(!known && err == nil, "there is one, or the agent does not answer: %v", err)
	})
	awaitRecord(r, agent, "each fails for its own cause", func(s *rig.Status) bool {
		return s.Sources.Failing == len(causes) && !slices.ContainsFunc(s.Sources.Problems, func(p stats.Problem) bool {
			fault, _, _ := strings.Cut(p.Pod, "-")
			return !strings.Contains(p.Cause, causes[report.Fault(fault)])
		})
	})
	agent.Ticks(4)
	stop()

	metrics := agent.Metrics()
	expect(r, metrics.Of(`slo_sources{health="failing"}`) == float64(len(causes)) &&
		metrics.Of(`actions_total{action="disable_be"}`) == 0, "the metrics are %v", metrics)
	allocated := metrics["go_memstats_heap_sys_bytes"]
	expect(r, allocated > 0 && allocated < 50e6, "after answers of 100 MB the heap has %v bytes", allocated)
	_, status, err := agent.Get("/status")
	r.Must(err)
	expect(r, !strings.Contains(agent.Log()+status, report.FaultText),
		"the agent repeats what it scraped:\n%s\n%s", agent.Log(), status)
	for _, s := range services {
		expect(r, agent.Said(s.Name) == 1, "%s is not in exactly one line:\n%s", s.Name, agent.Log())
	}

	services[0].Fault(report.Honest)
	awaitRecord(r, agent, "one that mends is heeded", func(s *rig.Status) bool {
		return s.Feedback.App == "default/"+services[0].Name
	})
}

// bucketsWithoutAVerdict has requests of 3 ms, in Envoy's buckets of milliseconds.
func bucketsWithoutAVerdict(r *rig.Rig) {
	spec := r.QoSPod("envoy", rig.SLO{Target: time.Second, Base: 3 * time.Millisecond}, "-envoy")
	spec.Annotations[rig.SLOPrefix+"metric"] = report.EnvoyMetric
	service := r.Serve(spec)
	agent := r.Acting(rig.Launch{Config: "slo: {namespaces: [default]}"})
	refused := func(cause string) {
		r.Helper()
		record := awaitRecord(r, agent, "the status says: "+cause, func(s *rig.Status) bool {
			return s.Feedback.Violated() || s.Sources.Failing == 1 && strings.Contains(s.Sources.Problems[0].Cause, cause)
		})
		if record.Feedback.Violated() {
			r.Fatalf("requests of 3 ms miss their target: %+v", record.Feedback)
		}
	}
	refused("set gleaner.dev/slo-unit")

	service.Unit("ms")
	f := awaitRecord(r, agent, "the unit is heeded", func(s *rig.Status) bool { return s.Sources.OK == 1 }).Feedback
	expect(r, f.Band == stats.Growing && f.Latency > time.Millisecond && f.Latency < time.Second, "the status has %+v", f)

	// Requests now take just over a second, in the bucket from 1 to 2.5 s.
	service.Target(2 * time.Second)
	service.Delay(time.Second)
	refused("does not say whether the target of 2s is met")
}

// slowlyUpdatedSource misses its target all along, so nothing may enable BE work again.
func slowlyUpdatedSource(r *rig.Rig) {
	const refresh = 5 * time.Second
	r.Start(rig.NewPod("be").BE())
	r.Serve(r.QoSPod("shop", rig.SLO{Target: 50 * time.Millisecond, Base: 200 * time.Millisecond}, "-refresh",
		refresh.String()))
	agent := r.Acting(rig.Launch{Config: "slo: {namespaces: [default]}"})
	disabled := func(s *rig.Status) bool { return s.Sources.OK == 1 && s.Feedback.Band == stats.Disabled }
	awaitRecord(r, agent, "BE work is disabled", disabled)
	agent.Ticks(6) // The second update shows the source's pace, and the next ticks reach from one to another.
	for range 6 {
		if s := agent.Status(); !disabled(s) {
			r.Fatalf("between two updates the status has %+v and %+v", s.Feedback, s.Sources)
		}
		agent.Ticks(1)
	}
	expect(r, agent.Said("BE work is enabled again") == 0, "the agent said:\n%s", agent.Log())
}

func promQL(r *rig.Rig) {
	service := r.Serve(r.QoSPod("shop", rig.SLO{Base: serviceTime}))
	service.Watch(false)
	r.Prometheus("shop", service.Address)
	qosPodElsewhere(r)

	const query = `histogram_quantile(0.99, sum by (le) (rate(request_seconds_bucket{node="$node"}[5s])))`
	launch := func(query string, clusterWide bool) *rig.Agent {
		return r.Acting(rig.Launch{
			Config: fmt.Sprintf(
				"slo: {namespaces: [default]}\npromql: {url: %q, query: %q, target: %v, interval: 1s, clusterWide: %t}",
				node.PrometheusURL, query, roomy, clusterWide)})
	}
	heeded := func(s *rig.Status) bool {
		return s.Feedback.App == "promql" && s.Feedback.Slack == stats.SlackOf(roomy, s.Feedback.Latency) &&
			agrees(service, s.Feedback.Latency)
	}
	unasked := func(s *rig.Status) bool {
		return s.Feedback.Source != stats.SLO && s.Sources.OK+s.Sources.Waiting == 0
	}

	agent := launch(query, false)
	agent.Ticks(2)
	expect(r, unasked(agent.Status()), "a pod on another node counts without clusterWide: %+v", agent.Status().Feedback)
	service.Watch(true)
	awaitRecord(r, agent, "the query is heeded for a pod on this node", heeded)
	service.Watch(false)
	awaitRecord(r, agent, "it is not without one", unasked)
	agent.Stop(syscall.SIGTERM)

	agent = launch(query, true)
	awaitRecord(r, agent, "the query is heeded for a pod on another node", heeded)
	r.Must(r.Service(node.Prometheus).Stop(r.Ctx))
	awaitRecord(r, agent, "the source fails without Prometheus", func(s *rig.Status) bool {
		return s.Sources.Failing == 1 && s.Sources.OK == 0
	})
	expect(r, agent.Said("source=promql") == 1, "the failure is not in exactly one line:\n%s", agent.Log())
	agent.Stop(syscall.SIGTERM)

	r.Must(r.Service(node.Prometheus).Start(r.Ctx))
	awaitRecord(r, launch("rate(", true), "a bad query is reported", func(s *rig.Status) bool {
		return s.Sources.Failing == 1 && strings.Contains(s.Sources.Problems[0].Cause, "promql.query")
	})
}

// qosPodElsewhere binds one to a Node that has no kubelet.
func qosPodElsewhere(r *rig.Rig) {
	_, err := r.Client.CoreV1().Nodes().Create(r.Ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "elsewhere"}},
		metav1.CreateOptions{})
	r.Must(err)
	spec := r.QoSPod("far", rig.SLO{})
	spec.Spec.NodeName = "elsewhere"
	pod, err := r.Client.CoreV1().Pods(spec.Namespace).Create(r.Ctx, spec.Pod, metav1.CreateOptions{})
	r.Must(err)
	r.Cleanup(func() { r.Kube("delete", "--force", "pod/"+pod.Name, "node/elsewhere") })
}
