package doctor

import (
	"fmt"
	"slices"
	"testing"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/pkg/stats"
)

// withNetwork is the answer of an agent with a part that the doctor has never heard of.
func withNetwork(node string, conditions ...stats.Condition) fleet.Answer {
	network := stats.Report{Part: "network", Conditions: conditions}
	network.Summary = "the link is protected"
	record := stats.Record{Mode: "enforce", Parts: []stats.Report{network, {Part: "silent"}}}
	record.Host = stats.Host{Cgroups: "v2", Driver: "systemd", Runtime: "containerd"}
	return fleet.Answer{Node: node, Pod: "agent", Status: &stats.Status{Record: record}}
}

func wantLines(t *testing.T, found findings, want ...string) {
	t.Helper()
	var got []string
	for _, f := range found {
		got = append(got, fmt.Sprint(f.Check, " ", f.Verdict, " ", f.Detail))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%q\nwant\n%q", got, want)
	}
}

func TestEachPartHasACheck(t *testing.T) {
	slow := func(message string) stats.Condition {
		return stats.Condition{Reason: "LinkSlow", Severity: stats.Advice, Message: message}
	}
	job := stats.PodRef{Namespace: "ci", Name: "job"}
	d := doctor{Options: Options{Host: &Host{}}, answers: []fleet.Answer{
		withNetwork("a", stats.Condition{Reason: "Bounded", Severity: stats.Info, Message: "all is well"}),
		withNetwork("b", slow("eth0 has 1G"), slow("eth1 has 1G")),
		withNetwork("c", slow("eth0 has 1G")),
		withNetwork("d", slow("eth0 has 2G")),
		withNetwork("e", stats.Condition{Reason: "Lost", Pod: job, Severity: stats.Failure, Message: "it is lost"}),
		withNetwork("f", stats.Condition{Reason: "Old", Check: stats.CheckKernel, Severity: stats.Warning}),
		{Node: "g", Error: "no answer"},
	}}
	wantLines(t, d.run(t.Context(), d.partChecks()),
		"network ok the link is protected (on a, f)",
		"network warn eth0 has 1G (on b, c; likewise on d)",
		"network warn eth1 has 1G (on b)",
		"network fail ci/job: it is lost (on e)")
}

func TestAConditionGoesUnderTheCheckThatItNames(t *testing.T) {
	under := func(check string) stats.Condition {
		return stats.Condition{Reason: check, Check: check, Severity: stats.Warning, Message: "bad " + check}
	}
	troubled := withNetwork("b", under(stats.CheckKernel), under(stats.CheckCgroups), under(stats.CheckRuntime))
	troubled.Status.Conditions = []stats.Condition{
		under(stats.CheckAgent), under(stats.CheckInfluxDB),
	}
	for _, name := range []string{"web-1", "web-2"} {
		mistake := under(stats.CheckSLO)
		mistake.Pod = stats.PodRef{Namespace: "shop", Name: name}
		troubled.Status.Conditions = append(troubled.Status.Conditions, mistake)
	}
	d := doctor{answers: []fleet.Answer{withNetwork("a"), troubled}}
	d.pods = func() ([]pod, error) { return nil, errNoAPI }
	d.nodes = func() ([]node, error) {
		nodes := []node{{name: "a"}, {name: "b"}}
		nodes[0].KernelVersion = "5.14.0-vendor"
		return nodes, nil
	}
	wantLines(t, judgeAgent(troubled.Status), " warn bad agent")
	wantLines(t, d.run(t.Context(), []check{
		{"kernel", d.checkKernel, false}, {"cgroups", d.checkCgroups, false}, {"runtime", d.checkRuntime, false},
		{"influxdb", d.checkInflux, false}, {"slo", d.checkSLOs, false},
	}),
		"kernel ok the agent finds nothing missing in Linux 5.14.0-vendor (on a)", "kernel warn bad kernel (on b)",
		"cgroups ok cgroup v2 with the systemd driver (on a)", "cgroups warn bad cgroups (on b)",
		"runtime ok the agent uses containerd (on a)", "runtime warn bad runtime (on b)",
		"influxdb skip no URL is set, so stats stay local (on a)", "influxdb warn bad influxdb (on b)",
		"slo warn bad slo (of shop/web-1, shop/web-2)", "slo skip it needs the API server")
}

func TestAnAgentOfAnotherVersionIsNoFailure(t *testing.T) {
	answer := fleet.Answer{Pod: "agent", Cause: fleet.ErrOtherVersion, Error: "it is of another version"}
	wantLines(t, new(doctor).judgeAnswer(answer), " warn it is of another version")
}
