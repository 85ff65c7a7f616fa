package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

// owner has the role "edit" in one namespace, which is the default of its context, and no other right.
type owner struct {
	r                     *rig.Rig
	namespace, kubeconfig string
}

// temporaryNamespace creates one that lasts until the test ends.
func temporaryNamespace(r *rig.Rig, name string) {
	r.Helper()
	r.Kube("create", "namespace", name)
	r.Cleanup(func() { r.Kube("delete", "namespace", name, "--wait=false") })
}

func ownerOf(r *rig.Rig, name string) owner {
	r.Helper()
	o := owner{r, name, "/run/owner-" + name + ".kubeconfig"}
	if name != "default" {
		temporaryNamespace(r, name)
	}
	r.Kube("-n", name, "create", "serviceaccount", "owner")
	r.Kube("-n", name, "create", "rolebinding", "owner", "--clusterrole=edit", "--serviceaccount="+name+":owner")
	r.Cleanup(func() { r.Kube("-n", name, "delete", "serviceaccount/owner", "rolebinding/owner") })
	r.Sh(`export KUBECONFIG="$2"; kubectl --kubeconfig "$1" config view --raw --flatten > "$2"
		kubectl config set-credentials owner --token "$3"
		kubectl config set-context --current --user owner --namespace "$4"`,
		r.Kubeconfig, o.kubeconfig, strings.TrimSpace(r.Kube("-n", name, "create", "token", "owner")), name)
	o.sees("has its rights", o.kubectl("get", "serviceaccount/default"), true)
	return o
}

func (o owner) gleaner(args ...string) []string {
	return plugin(o.r, append(args, "--kubeconfig", o.kubeconfig)...)
}

func (o owner) kubectl(args ...string) []string {
	return append([]string{"kubectl", "--kubeconfig", o.kubeconfig}, args...)
}

// sees waits for a command to print something. It asks once a second, since each try is load.
func (o owner) sees(what string, argv []string, succeeds bool, patterns ...string) {
	o.r.Helper()
	o.r.Within(3*time.Minute, "the user "+what, func() error {
		err := prints(o.r, argv, succeeds, patterns...)
		if err != nil {
			time.Sleep(time.Second)
		}
		return err
	})
}

func (o owner) apply(yaml string) {
	o.r.Helper()
	o.r.Sh(`printf %s "$2" | kubectl --kubeconfig "$1" apply -f -`, o.kubeconfig, yaml)
}

func (o owner) own(spec rig.Spec) rig.Spec {
	spec.Namespace = o.namespace
	return spec
}

// lacks fails the test if a command prints a pattern.
func lacks(r *rig.Rig, argv []string, pattern string) {
	r.Helper()
	out, _ := r.Run(r.Ctx, argv...) // The caller has seen it run.
	expect(r, out != "" && !regexp.MustCompile("(?m)"+pattern).MatchString(out), "%s is in:\n%s", pattern, out)
}

// installWith installs the chart until the test ends.
func installWith(r *rig.Rig, values string) *rig.Agent {
	r.Helper()
	r.Cleanup(func() { helmUninstall(r) })
	r.Must(r.WriteFile(r.Ctx, "/run/values.yaml", []byte(values)))
	helmInstall(r, r.Manifest("chart"), "--values", "/run/values.yaml")
	return r.Deployed()
}

func ownersSlowPod(r *rig.Rig) {
	installWith(r, `config: {bestEffort: {namespaces: [ci-*]}, cpu: {admissionDelay: 0s, minQuota: 10m}}`)
	o := ownerOf(r, "ci-7")
	setNodeMode(r, "suppress")
	pods := r.StartAll(o.own(rig.NewPod("hog", "spin", "-threads", "1")), o.own(rig.NewPod("asleep")),
		o.own(rig.NewPod("limited", "spin", "-threads", "1").CPU(10, 10).BE()))
	hog, asleep, limited := pods[0], pods[1], pods[2]

	r.Must(prints(r, o.gleaner("explain", asleep.Name), true, `^State: +Running on `+r.Name, `^Class: +unknown`,
		`Fix: label the pod's template`))
	r.Must(prints(r, o.gleaner("pods", "-n", "ci-7"), true, hog.Name+` .* unknown +rules unreadable$`,
		limited.Name+` .* BE +label$`))
	r.Must(prints(r, o.gleaner("status"), false, "forbidden.*run `gleaner explain POD"))
	r.Must(prints(r, o.gleaner("status", "-n", "ci-7"), false, "-n names the agents' namespace.*run `gleaner explain POD"))
	r.Must(prints(r, plugin(r, "status", "-n", "ci-7"), false, "-n names the agents' namespace, which is gleaner$"))
	r.Must(prints(r, o.gleaner("doctor"), false, `^coverage +fail +only \d of \d+ checks`, `gleaner explain`,
		`failed checks: coverage$`))
	r.Must(prints(r, plugin(r, "doctor"), true,
		`^agent +warn +the agent runs in suppress mode.*\n +Fix: .*gleaner.dev/mode-`))

	const short = `gets \d\d?m of CPU and wants about ([7-9]\d\d|1[0-3]\d\d)m, ` +
		`because the operator has put its node in suppress mode`
	o.sees("sees the shortage", o.kubectl("describe", "pod", hog.Name), true,
		`Warning +CPUShortage .* gleaner +This best-effort pod `+short)
	r.Must(prints(r, o.gleaner("explain", hog.Name), true,
		`^Class: +BE, by the operator's rule: namespace, as the agent said`, `^Slow: .*`+short+`\n +Fix: ask the operator`))
	lacks(r, o.gleaner("explain", hog.Name), `^Live:|^Unread:`)
	r.Must(prints(r, plugin(r, "explain", "-n", "ci-7", "pod/"+hog.Name), true,
		`^Class: +BE, by the operator's rule: namespace$`, `^Slow: +this best-effort pod `+short,
		`^Live: +main uses \d+m of a quota of 10m.* is in suppress mode`))
	r.Must(prints(r, plugin(r, "status", r.Name), true, `^Short: +ci-7/`+hog.Name+` `+short))

	setNodeMode(r, "")
	o.sees("sees its end", o.kubectl("describe", "pod", hog.Name), true, `Normal +CPUShortageEnded`)
	r.Must(prints(r, o.gleaner("explain", hog.Name), true, `^State: +no Event says`))
	lacks(r, o.gleaner("explain", hog.Name), `^Slow:`)
	r.Must(prints(r, o.gleaner("explain", limited.Name), true, `^Class: +BE, by its label`,
		`^State: +no Event says .* own CPU limit.* is 10m$`))
	for _, e := range agentEvents(r) {
		expect(r, e.InvolvedObject.Name != asleep.Name && e.InvolvedObject.Name != limited.Name,
			"a pod that lacks nothing has the Event %v", e)
	}

	setNodeMode(r, "observe")
	o.sees("is warned of observe mode", plugin(r, "doctor"), true, `^agent +warn +the agent runs in observe mode`)
	awaitEvent(r, r.Name, "Observing")
}

// shortageOnAFullNode has no quota to go by: the pod waits in the idle class.
func shortageOnAFullNode(r *rig.Rig) {
	r.Acting(rig.Launch{Config: rig.NoDelay})
	hog := r.Start(rig.NewPod("hog", "spin", "-threads", "1").BE())
	r.Start(rig.NewPod("load", "spin", "-threads", strconv.Itoa(4*r.CPUs)).CPU(r.Size()/2, 0))
	shortage := regexp.MustCompile(`CPUShortage .*because other work needs its node's CPU`)
	r.Within(3*time.Minute, "the pod has the Event", func() error {
		time.Sleep(time.Second)
		events := r.Kube("events", "--for", "pod/"+hog.Name)
		return rig.Want(shortage.MatchString(events), "nothing matches %s in:\n%s", shortage, events)
	})
}

// workload returns a Job, CronJob or Deployment with labels of its own, and others for its pods.
func workload(kind, name, labels, podLabels, podSpec string) string {
	template := fmt.Sprintf(`template: {metadata: {labels: {app: %s, %s}}, spec: {terminationGracePeriodSeconds: 1, %s}}`,
		name, podLabels, podSpec)
	group, spec := "batch", strings.Replace(template, "spec: {", "spec: {restartPolicy: Never, ", 1)
	switch kind {
	case "Deployment":
		group, spec = "apps", "selector: {matchLabels: {app: "+name+"}}, "+template
	case "CronJob":
		spec = `schedule: "@yearly", jobTemplate: {spec: {` + spec + `}}`
	}
	return fmt.Sprintf("\n---\n{apiVersion: %s/v1, kind: %s, metadata: {name: %s, labels: {%s}}, spec: {%s}}", group,
		kind, name, labels, spec)
}

const (
	labelBE = rig.ClassLabel + ": BE"
	sleeps  = `containers: [{name: main, image: "` + node.WorkloadImage + `"}]`
)

func ownersMistakes(r *rig.Rig) {
	installWith(r, `{extraArgs: ["--influx-url=`+r.InfluxURL+
		`"], config: {slo: {namespaces: [shop]}, bestEffort: {namespaces: [ruled]}}}`)
	shop, data := ownerOf(r, "shop"), ownerOf(r, "data")
	ownerOf(r, "ruled")
	r.Kube("label", "namespace", "data", "ruled", rig.ClassLabel+"=BE")
	data.apply("# Only the last is right." + workload("Job", "report", labelBE, "", sleeps) +
		workload("Deployment", "worker", "", "", sleeps) +
		workload("CronJob", "nightly", labelBE, "", sleeps) + workload("Job", "right", labelBE, labelBE, sleeps))
	r.Must(prints(r, data.kubectl("label", "deployment", "worker", rig.ClassLabel+"=best-effort"), true))

	annotated := func(name, key, value string) rig.Spec {
		return shop.own(r.QoSPod(name, rig.SLO{Target: time.Second})).With(func(s rig.Spec) {
			s.Annotations[rig.SLOPrefix+key], s.Main().Resources = value, corev1.ResourceRequirements{}
		})
	}
	pods := r.StartAll(
		annotated("unlabelled", "target", "1s").With(func(s rig.Spec) { s.Labels = nil }),
		annotated("unmatched", "metric", report.SLOMetric+`{route="/chekout"}`),
		annotated("minutes", "target", "50m"), data.own(annotated("outside", "target", "1s")),
		annotated("sound", "target", "1s"),
		data.own(rig.NewPod("mistyped").With(func(s rig.Spec) { s.Labels = map[string]string{rig.ClassLabel: "batch"} })))

	for _, c := range []struct{ object, name, fix string }{
		{"job/report", "Job data/report", "move the label to spec.template.metadata.labels"},
		{"deployment/worker", "Deployment data/worker", "move the label to spec.template.metadata.labels"},
		{"cronjob/nightly", "CronJob data/nightly", "move the label to spec.jobTemplate.spec.template"},
		{"", "Namespace data", "put the label on each pod's template"},
	} {
		detail := c.name + ` has the label hyperpilot.io/wclass=\S+, which counts only on a pod`
		if c.object == "" {
			data.sees("has the namespace's Event", data.kubectl("get", "events"), true,
				`LabelMisplaced +namespace/data +`+detail)
		} else {
			data.sees("has the Event", data.kubectl("describe", c.object), true,
				`LabelMisplaced .*`+detail+`. What to do: `+c.fix)
		}
		r.Must(prints(r, data.gleaner("doctor"), false, `^labels +warn +`+detail+`\n +Fix: `+c.fix))
		r.Must(prints(r, plugin(r, "doctor"), true, `^labels +warn +`+detail))
	}
	r.Must(prints(r, data.gleaner("explain", "job/report"), true, `^Class: +unknown`,
		`^Mistake: +Job data/report has the label`, `^Mistake: +Namespace data has`))
	r.Must(prints(r, data.gleaner("explain", "deploy", "worker"), true, `^State: +Running \(worker-`,
		`^Mistake: +Deployment data/worker has the label`))
	r.Must(prints(r, data.gleaner("explain", pods[5].Name), true, `^Class: +HP, since`,
		`^Mistake: +its label hyperpilot.io/wclass=batch names no class`))
	r.Must(prints(r, data.gleaner("doctor"), false, `^labels +warn +Pod data/`+pods[5].Name))
	lacks(r, plugin(r, "doctor"), `data/right|Namespace ruled`)
	lacks(r, data.gleaner("explain", "job/right"), `^Mistake: +(Job|Deployment)`)

	for i, cause := range []string{
		`but not the label hyperpilot.io/qos: "true"`, `no series matches gleaner.dev/slo-metric`,
		`is 50m, which is 50 minutes: write 50ms`, `add it to slo.namespaces`,
	} {
		o, p := map[string]owner{"shop": shop, "data": data}[pods[i].Namespace], pods[i]
		o.sees("has the SLO's Event", o.kubectl("describe", "pod", p.Name), true, `Warning +SLOIgnored .*`+cause)
		r.Must(prints(r, o.gleaner("explain", p.Name), true, `^Mistake: +the pod's SLO has no effect: .*`+cause))
		name := p.Namespace + "/" + p.Name
		finding := `^slo +warn +the pod's SLO has no effect: .*` + cause + `.*\(of ` + name + `\)\n +Fix: `
		r.Must(prints(r, o.gleaner("doctor"), false, finding))
		r.Must(prints(r, plugin(r, "doctor"), true, finding))
	}
	lacks(r, plugin(r, "doctor"), pods[4].Name)
	r.Must(prints(r, plugin(r, "status", r.Name), true,
		`^SLO: +shop/`+pods[4].Name+`: latency \S+, target 1s, slack 0\.\d\d$`,
		`^SLO: +shop/`+pods[2].Name+`: latency \S+, target 50m0s`))
	rows := query(r, `SELECT mean(latency) AS latency, last(target) AS target, `+
		`min(slack) AS slack FROM slo WHERE app =~ /^(sound|minutes)/ GROUP BY app, namespace`)
	expect(r, len(rows) == 2 && rows[1]["app"] == pods[4].Name && rows[1]["namespace"] == "shop" &&
		number(r, rows[1], "target") == 1000 &&
		number(r, rows[1], "latency") >= 5 && number(r, rows[1], "slack") > 0.5, "InfluxDB has %v", rows)
}

// podsThatDoNotRun has no agent, which explain does not need.
func podsThatDoNotRun(r *rig.Rig) {
	o := ownerOf(r, "jobs")
	job := func(name, container string) string {
		return strings.Replace(workload("Job", name, "", labelBE, `containers: [{name: main, image: "`+node.WorkloadImage+
			`", `+container+`}]`), "spec: {", "spec: {backoffLimit: 0, ", 1)
	}
	o.apply("# None of these runs." + job("large", `resources: {requests: {cpu: 64}}`) +
		job("batch", `resources: {limits: {gleaner.dev/batch-cpu: 500}}`) +
		job("greedy", `args: [memory, -hold=100], resources: {limits: {memory: 32Mi}}`) +
		job("broken", `args: [no-such-command]`))
	picky := r.Create(o.own(rig.NewPod("picky").BE().With(func(s rig.Spec) {
		s.Spec.NodeSelector = map[string]string{"hyperpilot.io/be-enabled": "true"}
	})))
	for subject, patterns := range map[string][]string{
		"job/large": {
			`^State: +Pending`, `^Pending: .*Insufficient cpu.*\n +Fix: lower its requests, or have its namespace labelled`,
		},
		"job/batch":  {`^Pending: .*Insufficient gleaner.dev/batch-cpu.*\n +Fix: .*switched the offers on`},
		picky.Name:   {`^Pending: .*affinity/selector.*\n +Fix: prefer the label`},
		"job/greedy": {`^Killed: +the kernel killed container main .* own limit is 32Mi`, `^Failed: +Job has reached`},
		"job/broken": {`^Failed: +container main exited with 1`},
	} {
		o.sees("learns why "+subject+" does not run", o.gleaner("explain", subject), true, patterns...)
	}

	_, err := r.Client.CoreV1().ResourceQuotas("jobs").Create(r.Ctx, &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "quota"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"limits.cpu": resource.MustParse("4")}},
	}, metav1.CreateOptions{})
	r.Must(err)
	r.Kube("-n", "jobs", "wait", "resourcequota/quota", "--for=jsonpath={.status.hard}")
	o.apply(job("refused", ""))
	o.sees("learns why there is no pod", o.gleaner("explain", "job/refused"), true, `^State: +job/refused has no pod`,
		`^Class: +BE`, `^Pending: .*must specify limits.cpu`)
	r.Kube("-n", "jobs", "delete", "rolebinding", "owner")
	r.Kube("-n", "jobs", "create", "rolebinding", "owner", "--clusterrole=view", "--serviceaccount=jobs:owner")
	o.sees("may only read", o.kubectl("auth", "can-i", "create", "pods"), false)
	o.sees("is told as much", o.gleaner("explain", "job/refused"), true, `^Pending: .*must specify limits.cpu`)
	r.Must(prints(r, o.gleaner("explain", "job/refused", "-o", "json"), true,
		`"topic": "pending",\s+"detail": ".*",\s+"fix": `))
	r.Must(prints(r, o.gleaner("explain", "missing"), false, `pod/missing in namespace jobs does not exist`))
	r.Must(prints(r, o.gleaner("explain", "any", "-n", "default"), false, `forbidden.*name the pod's namespace with -n`))
}
