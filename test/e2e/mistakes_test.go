package e2e

import (
	"cmp"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/test/rig"
)

func modeIs(agent *rig.Agent, want string) func() error {
	return func() error {
		mode := agent.Status().Mode
		return rig.Want(mode == want, "it is in %s mode", mode)
	}
}

func noGoodConfig(r *rig.Rig) {
	const file = "/run/mistaken.yaml"
	r.Must(r.WriteFile(r.Ctx, file, []byte("cpu: {maxQuota: 150%}")))
	p := r.Start(rig.NewPod("asleep").CPU(400, 900))
	own := p.State()
	p.Label("BE")
	agent := r.Acting(rig.Launch{Args: []string{"--config", file}})
	r.Must(cmp.Or(modeIs(agent, "observe")(), p.Check(rig.Same(own))))
	event := awaitEvent(r, r.Name, "ConfigRefused")
	expect(r, strings.Contains(event.Message, "mode: observe") && strings.Contains(event.Message, "150%"),
		"the Event says %q", event.Message)
	expect(r, agent.Metrics().Of("config_valid") == 0, "the metrics call the config valid")

	setNodeMode(r, "suppress")
	p.AwaitHeld()
	r.Must(r.WriteFile(r.Ctx, file, []byte("{}")))
	setNodeMode(r, "")
	r.Eventually("the mended file is in force", modeIs(agent, "enforce"))
	expect(r, agent.Stop(syscall.SIGTERM) == 0, "the agent failed")
	leftNoTrace(r, p, own)
}

func badSettingsAtARestart(r *rig.Rig) {
	uninstallOnFailure(r)
	p := r.Start(rig.NewPod("asleep").CPU(400, 900))
	own := p.State()
	// Only this config makes the pod best-effort, and only it gives that quota.
	helmInstall(r, r.Manifest("chart"), "--set=config.bestEffort.namespaces={default},config.cpu.minQuota=150m,"+
		"config.cpu.maxQuota=150m,config.cpu.admissionDelay=0s")
	agent := r.Deployed()
	r.Eventually("the pod has the config's quota", func() error {
		return p.Check(func(s rig.State) bool { return s.Idle && s.Main().Limit() == 150 })
	})

	stop := r.Throughout("the pod is held back", cgroupIs(r, p.Dir, isIdle))
	r.Kube("-n", rig.AgentNamespace, "patch", "configmap", "gleaner", "-p",
		`{"data":{"config.yaml":"cpu: {maxQuota: 150%}"}}`)
	r.Kube("-n", rig.AgentNamespace, "create", "secret", "generic", "gleaner-influx", "--from-literal=url=127.0.0.1:8086")
	r.Cleanup(func() { r.Kube("-n", rig.AgentNamespace, "delete", "secret", "gleaner-influx", "--ignore-not-found") })
	agent.Pod.Delete()
	agent = awaitSuccessor(r, agent)
	r.Must(prints(r, inAgent(r, "status"), true, `in enforce mode`, p.Name+` +main +BE .* 150m .*held`,
		`^Problem: +the config is refused, and the last good one stays: .*150%`,
		`^Problem: +stats do not reach InfluxDB: .*must look like http://`))

	r.Kube("-n", rig.AgentNamespace, "delete", "configmap", "gleaner")
	agent.Pod.Delete()
	agent = awaitSuccessor(r, agent)
	r.Must(prints(r, inAgent(r, "status"), true,
		`^Problem: +the config is refused, and the last good one stays: .*no such file`))
	setNodeMode(r, "suppress")
	r.Eventually("the brake works", modeIs(agent, "suppress"))
	stop()

	helmUninstall(r)
	leftNoTrace(r, p, own)
}

func modeLabelIsChecked(r *rig.Rig) {
	installObjects(r)
	bareNode(r, r.Name, "")
	label := func(name, text string, args ...string) error {
		_, err := r.Kubectl(r.Ctx, "", append([]string{"label", "--overwrite", "node", name, text}, args...)...)
		return err
	}
	isRefused := func(name, mode string) error {
		err := label(name, "gleaner.dev/mode="+mode, "--dry-run=server")
		return rig.Want(err != nil &&
			strings.Contains(err.Error(), `"`+mode+`" is not a mode: use enforce, observe or suppress`), "the answer is %v", err)
	}
	r.Eventually("the slip is refused", func() error { return isRefused(r.Name, "supress") })
	for _, mode := range []string{"enforce", "observe", "Suppress", ""} {
		r.Must(label(r.Name, "gleaner.dev/mode="+mode, "--dry-run=server"))
	}

	// A kubelet may register with a bad value, and nothing else about that Node is held up by it.
	born, err := r.Client.CoreV1().Nodes().Create(r.Ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "born-wrong", Labels: map[string]string{"gleaner.dev/mode": "of"}},
	}, metav1.CreateOptions{})
	r.Must(err)
	r.Kube("cordon", born.Name)
	r.Must(cmp.Or(label(born.Name, "pool=batch"), isRefused(born.Name, "off"), label(born.Name, "gleaner.dev/mode-")))
	r.Kube("delete", "node", born.Name)
}

// mistypedMode is on a cluster that does not refuse the label.
func mistypedMode(r *rig.Rig) {
	agent := r.Deploy()
	r.Kube("delete", "validatingadmissionpolicybinding", "gleaner-mode")
	r.Cleanup(func() { r.Kube("label", "node", r.Name, "gleaner.dev/mode-") })
	r.Eventually("nothing refuses the slip", func() error {
		_, err := r.Kubectl(r.Ctx, "", "label", "--overwrite", "node", r.Name, "gleaner.dev/mode=supress")
		return err
	})
	event := awaitEvent(r, r.Name, "ModeLabelRefused")
	expect(r, event.Type == corev1.EventTypeWarning && strings.Contains(event.Message, `"supress"`),
		"the Event is %v", event)
	const problem = `the node's label is ignored, and the mode is enforce: gleaner.dev/mode: "supress" is not a mode`
	r.Must(prints(r, inAgent(r, "status"), true, `^Problem: +`+problem))
	for _, doctor := range [][]string{inAgent(r, "doctor"), plugin(r, "doctor")} {
		r.Must(prints(r, doctor, false, `^agent +fail +`+problem, `failed checks: agent$`))
	}

	setNodeMode(r, "suppress")
	r.Eventually("the brake works", modeIs(agent, "suppress"))
	r.Must(prints(r, plugin(r, "doctor"), true, `^agent +warn +the agent runs in suppress mode`))
}

// namespaceDeleted leaves the agent its permissions, and its DaemonSet until its pod has gone.
func namespaceDeleted(r *rig.Rig) {
	r.Deploy()
	p, own := heldPod(r, rig.NewPod("asleep").CPU(400, 900))
	r.Eventually("the agent labels its node", nodeIsLabelled(r, true))
	r.Kube("delete", "namespace", rig.AgentNamespace)
	leftNoTrace(r, p, own)
	r.Must(nodeIsUnmarked(r)())
	r.Kube("delete", "-f", r.Manifest("daemonset.yaml"), "--ignore-not-found")
}

func templateApplied(r *rig.Rig) {
	kubectl := func(verb string, helmArgs ...string) {
		r.Helper()
		rendered, err := tryHelm(r,
			append([]string{"template", "gleaner", r.Manifest("chart"), "--set=createNamespace=true"}, helmArgs...)...)
		r.Must(err)
		_, err = r.Kubectl(r.Ctx, rendered, verb, "-f", "-")
		r.Must(err)
	}
	kubectl("apply")
	jobs := r.Kube("-n", rig.AgentNamespace, "get", "jobs", "-o=name")
	expect(r, !strings.Contains(jobs, "job.batch/"), "the manifest has the uninstall hook: %s", jobs)
	agent := r.Deployed()

	// Rendered against the cluster, the hook is there, and must do nothing.
	kubectl("apply", "--dry-run=server", "--take-ownership")
	r.Kube("-n", rig.AgentNamespace, "wait", "--for=condition=complete", "job/gleaner-uninstall", "--timeout=90s")
	r.Kube("-n", rig.AgentNamespace, "get", "daemonset", "gleaner")
	expect(r, agent.Pod.Object().DeletionTimestamp == nil, "the hook stopped the agent")
	kubectl("delete")
}
