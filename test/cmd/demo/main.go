// Command demo shows on a real node what labelling a CPU hog best-effort does for a service beside it.
package main

import (
	"fmt"
	"os"
	"strconv"
	"text/tabwriter"
	"time"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

const (
	work  = time.Millisecond
	phase = 15 * time.Second
	// load is the share of the node that the service needs.
	load = 0.5
)

type result struct {
	name, quota string
	report.Latency
	from, to time.Time
}

func main() { rig.Main(node.Options{Kind: node.Namespace}, demo) }

func demo(r *rig.Rig) {
	r.Logf("Applying deploy/daemonset.yaml")
	agent := r.Deploy()
	rate := int(load * float64(r.CPUs) * float64(time.Second/work))
	r.Logf("Starting a service that requests %v of %d CPUs, and gets %d requests of %v a second", r.Size()/4, r.CPUs, rate, work)
	service := r.Start(rig.NewPod("service", "serve", "-work", work.String()).CPU(r.Size()/4, 0))

	measure := func(name string, hog *rig.Pod) result {
		r.Logf("  measuring for %v", phase)
		got := result{name: name, quota: "-", from: time.Now().Add(2 * time.Second)}
		var err error
		got.Latency, err = report.Parse(r.Kube("exec", service.Name, "--",
			"workload", "load", "-target", "127.0.0.1", "-rate", strconv.Itoa(rate), "-for", phase.String()))
		r.Must(err)
		got.to = got.from.Add(phase - 2*time.Second)
		if hog != nil {
			got.quota = hog.State().Main().Bandwidth.String()
		}
		return got
	}
	alone := measure("service alone", nil)

	r.Logf("Starting a hog that requests %v", r.Size()*6/10)
	hog := r.Start(rig.NewPod("hog", "spin", "-threads", strconv.Itoa(2*r.CPUs)).CPU(r.Size()*6/10, 0))
	before := measure("with the hog", hog)

	r.Logf("kubectl label pod %s %s=BE", hog.Name, rig.ClassLabel)
	hog.Label("BE")
	hog.AwaitHeld()
	agent.Ticks(5)
	after := measure("hog labelled BE", hog)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	text := "\n\tp50\tp99\tlost\thog's cgroup quota\tnode load*\tHP*\tBE*\tBE quota*\n"
	for _, got := range []result{alone, before, after} {
		means := readBack(r, got)
		text += fmt.Sprintf("%s\t%s\t%s\t%.1f%%\t%s\t%.0f%%\t%.0f%%\t%.0f%%\t%.2f CPUs\n", got.name, milliseconds(got.P50), milliseconds(got.P99),
			100*float64(got.Lost)/float64(got.Sent), got.quota, means["cpu_usage"], means["hp_cpu_percent"], means["be_cpu_percent"], means["be_quota"]/1e5)
	}
	_, err := fmt.Fprint(table, text+"\n* the agent's figures, averaged by InfluxDB\n")
	r.Must(err)
	r.Must(table.Flush())
	if after.P99 > before.P99/2 {
		r.Errorf("the p99 did not recover; is something else keeping this machine busy?")
	}
}

func readBack(r *rig.Rig, got result) map[string]float64 {
	r.Eventually("the agent's points are in InfluxDB", func() error {
		rows, err := r.Influx(r.Ctx, fmt.Sprintf(`SELECT cycle FROM cpu_quota WHERE time > %d`, got.to.UnixNano()))
		return rig.Want(len(rows) > 0, "none is that late: %v", err)
	})
	means := map[string]float64{}
	for _, field := range []string{"cpu_usage", "hp_cpu_percent", "be_cpu_percent", "be_quota"} {
		rows, err := r.Influx(r.Ctx, fmt.Sprintf(`SELECT mean(%s) FROM cpu_quota WHERE time >= %d AND time <= %d`, field, got.from.UnixNano(), got.to.UnixNano()))
		r.Must(rig.Want(len(rows) == 1, "InfluxDB has no %s: %v", field, err))
		means[field], err = strconv.ParseFloat(rows[0]["mean"], 64)
		r.Must(err)
	}
	return means
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
