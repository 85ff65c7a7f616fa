package e2e

import (
	"fmt"
	"math"
	"strings"
	"time"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func operatorsRules(r *rig.Rig) {
	const values = `config:
  bestEffort: {namespaces: [defalt, kube-*], selectors: [tier=bacth], priorityClasses: [nightly]}
  slo: {namespaces: [default]}
  eviction: {namespaces: [default]}`
	installWith(r, values)
	warnings := []string{
		`bestEffort.namespaces: "defalt" matches no namespace(: |\n +Fix: )write default`,
		`bestEffort.selectors: "tier=bacth" matches no pod`,
		`bestEffort.priorityClasses: "nightly" matches no priority class`,
		`[Tt]he namespace default is in both slo.namespaces and eviction.namespaces`,
	}
	check := func(script string) []string {
		return []string{"sh", "-ec", `export KUBECONFIG="$2"; ` + script, "sh", node.AgentPath, r.Kubeconfig}
	}
	for _, argv := range [][]string{
		plugin(r, "doctor"), inAgent(r, "doctor"), check(`"$1" config check /run/values.yaml --against-cluster`),
		check(`kubectl -n gleaner get configmaps -o yaml | "$1" config check - --against-cluster`),
	} {
		r.Must(prints(r, argv, true, warnings...))
		lacks(r, argv, `"kube-\*" matches|spark-role=driver" matches`)
	}
	r.Must(prints(r, check(`"$1" config check --configmap gleaner/gleaner`), true, warnings[3],
		`namespaces: \["defalt", "kube-\*"\]`))
	r.Must(prints(r, check(`echo "mode: fast" | "$1" config check`), true, `warning: no file is named`))
	r.Must(prints(r, check(`echo "mode: fast" | "$1" config check -`), false, `on standard input: line 1: mode`))
	r.Eventually("the DaemonSet has the Event", func() error {
		return prints(r, check(`kubectl -n gleaner describe daemonset gleaner`), true,
			append(warnings, `Warning +ConfigWarning`)...)
	})
}

func influxSecret(r *rig.Rig) {
	agent := installWith(r, "{}")
	r.Must(prints(r, plugin(r, "doctor"), true, `^influxdb +skip +no URL is set`))
	r.Cleanup(func() { r.Kube("-n", rig.AgentNamespace, "delete", "secret", "gleaner-influx") })
	setSecret := func(url, bucket string) {
		_, err := r.Kubectl(r.Ctx, fmt.Sprintf(`# Not JSON.
{apiVersion: v1, kind: Secret, metadata: {name: gleaner-influx, namespace: gleaner},
 stringData: {url: %q, bucket: %s}}`, url, bucket),
			"apply", "-f", "-")
		r.Must(err)
		// The kubelet would pass it on by itself, in a minute or so.
		r.Kube("-n", rig.AgentNamespace, "annotate", "pods", "--all", "--overwrite", "refreshed="+time.Now().String())
	}
	awaitDoctor := func(succeeds bool, pattern string) {
		r.Helper()
		for _, argv := range [][]string{plugin(r, "doctor"), inAgent(r, "doctor")} {
			r.Eventually("the doctor has seen it", func() error { return prints(r, argv, succeeds, pattern) })
		}
	}

	setSecret(r.InfluxURL, "missing")
	const problem = `stats do not reach InfluxDB: .*create the bucket or database "missing"`
	awaitDoctor(false, `^influxdb +fail +`+problem+`.*\n +Fix: .*the Secret gleaner-influx`)
	r.Must(prints(r, inAgent(r, "status"), true, `^Problem: +`+problem))
	event := awaitEvent(r, r.Name, "StatsNotWritten")
	expect(r, strings.Contains(event.Message, `"missing"`), "the Event says %q", event.Message)

	query(r, "CREATE DATABASE moved")
	setSecret(r.InfluxURL+"/", "moved")
	awaitDoctor(true, `^influxdb +ok +`+r.InfluxURL+`/ takes writes to "moved"`)
	rows := query(r, `SELECT last(version) FROM moved..settings`)
	expect(r, len(rows) == 1 && agent.Metrics().Of("influx_dropped_points_total") == 0,
		"the new database has the settings %v, or points were lost", rows)
	expect(r, agent.Pod.Object().Status.ContainerStatuses[0].RestartCount == 0 && len(r.AgentPods()) == 1,
		"the agent was restarted")
}

func crashLoop(r *rig.Rig) {
	agent := r.Deploy()
	p, own := heldPod(r, rig.NewPod("asleep").CPU(400, 900))
	r.Eventually("the agent labels its node", nodeIsLabelled(r, true))
	r.Must(prints(r, plugin(r, "doctor"), true, `^leftovers +ok`))
	onNode := []string{node.AgentPath, "doctor", "--node-name", r.Name, "--kubeconfig", r.Kubeconfig}
	r.Must(prints(r, onNode, true, `^leftovers +skip`))

	patchDaemonSet(r, `{"containers":[{"name":"gleaner","args":["run","--mode=fast"]}]}`)
	agent.Pod.Delete()
	r.Eventually("the agent that worked is gone", agent.Pod.Gone)
	loops := func() error {
		return prints(r, plugin(r, "doctor"), false, `^agent +fail +the agent crash-loops \(Error, `+
			`exit code 1: gleaner: --mode: "fast" is not a mode.*\n +Fix: .*logs --previous`)
	}
	r.Eventually("the doctor sees the loop", loops)
	// The kubelet shows it in several ways by turns.
	stop := r.Throughout("the doctor calls it a loop", loops)
	r.Eventually("it has ended twice more", func() error {
		return rig.Want(r.AgentPods()[0].Status.ContainerStatuses[0].RestartCount >= 2, "it has not")
	})
	stop()
	r.Must(prints(r, plugin(r, "status"), true, `^`+r.Name+`( +-)+ +the agent crash-loops`))

	r.Undeploy()
	const marked = `^leftovers +fail +an agent has gone without cleaning up: the Node has hyperpilot.io/be-enabled.*\n` +
		` +Fix: apply deploy/restore.yaml`
	r.Must(prints(r, plugin(r, "doctor"), false, marked,
		`^leftovers +warn +no agent runs, but the cluster has clusterroles/gleaner`))
	r.Must(prints(r, onNode, false, marked,
		`^leftovers +fail +.*pods are still held back: 1\n +Fix: .*deploy/restore.yaml`))
	r.Kube("delete", "--ignore-not-found", "-f", r.Manifest("daemonset.yaml"))
	r.Kube("apply", "-f", r.Manifest("restore.yaml"))
	r.Kube("-n", "gleaner-restore", "rollout", "status", "daemonset", "gleaner-restore", "--timeout=2m")
	r.Kube("delete", "-f", r.Manifest("restore.yaml"), "--wait=false")
	leftNoTrace(r, p, own)
	// Nothing would confine an agent with these credentials.
	r.Must(prints(r, onNode, false, `^leftovers +ok`, `failed checks: policy$`))
	r.Must(prints(r, plugin(r, "doctor"), false, `^leftovers +ok`, `^agent +fail +no agent runs`))
}

// whatEachTeamGot holds the counts to the kernel's, for all pods of the BestEffort QoS class.
func whatEachTeamGot(r *rig.Rig) {
	began := time.Now()
	agent := r.Acting(rig.Launch{
		Args: []string{"--influx-url", r.InfluxURL}, Config: "cpu: {admissionDelay: 0s, maxQuota: 400m}",
	})
	all := &rig.Pod{Dir: r.QoSDir("BestEffort")}
	before := hogHours(r, all)
	jobs := map[string]struct {
		pods int
		args string
	}{"data": {4, `[spin, -threads=1, -for=4s]`}, "ci": {8, `[spin, -threads=1, -cpu=100ms]`}}
	for name, job := range jobs {
		spec := workload("Job", "short", "", labelBE,
			`containers: [{name: main, image: "`+node.WorkloadImage+`", args: `+job.args+`}]`)
		spec = strings.Replace(spec, "spec: {", fmt.Sprintf("spec: {completions: %d, parallelism: 4, ", job.pods), 1)
		temporaryNamespace(r, "team-"+name)
		_, err := r.Kubectl(r.Ctx, spec, "-n", "team-"+name, "apply", "-f", "-")
		r.Must(err)
	}
	for name := range jobs {
		r.Kube("-n", "team-"+name, "wait", "job/short", "--for=condition=complete", "--timeout=5m")
	}
	r.Eventually("both databases agree with the kernel and the node's figure", func() error {
		time.Sleep(time.Second)
		kernel, metrics, since := 3600*(hogHours(r, all)-before), agent.Metrics(), fmt.Sprintf(" WHERE time > %d",
			began.UnixNano())
		rows := query(r, `SELECT sum(cpu_seconds) AS used, sum(throttled_seconds) AS throttled FROM namespace_use`+since+
			` GROUP BY namespace`)
		ticks := query(r,
			`SELECT sum(reclaimed_cpu_seconds) AS reclaimed, sum(be_millicores) / 1000 AS sampled FROM cpu_quota`+since)
		if len(rows) != 2 || len(ticks) != 1 {
			return fmt.Errorf("InfluxDB has %v", rows)
		}
		ci, data, throttled := number(r, rows[0], "used"), number(r, rows[1], "used"), number(r, rows[1], "throttled")
		scraped := func(metric, team string) float64 {
			return metrics[`gleaner_namespace_`+metric+`_total{be_namespace="team-`+team+`"}`]
		}
		found := fmt.Sprintf("the kernel counts %.3f s; by namespace %.3f s and %.3f s, throttled for %.1f s; the node %v",
			kernel, ci, data, throttled, ticks[0])
		for _, pair := range [][2]float64{
			{ci + data, kernel}, {number(r, ticks[0], "reclaimed"), kernel}, {number(r, ticks[0], "sampled"), kernel},
			{metrics.Of("reclaimed_cpu_seconds_total"), kernel},
			{scraped("cpu_seconds", "ci"), ci}, {scraped("cpu_seconds", "data"), data},
			{scraped("throttled_seconds", "data"), throttled},
		} {
			if !(math.Abs(pair[0]/pair[1]-1) <= 0.02) {
				return fmt.Errorf("%v is not %v: %s", pair[0], pair[1], found)
			}
		}
		// A thread that spins either runs, waits for a CPU or is throttled.
		expect(r, ci >= 0.8 && throttled > 2 && throttled < 16, "%s", found)
		r.Logf("%s", found)
		return nil
	})
}
