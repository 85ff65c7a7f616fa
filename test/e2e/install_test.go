package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/hack/release"
	"gleaner.dev/gleaner/hack/tools"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// tryHelm runs helm for the release "gleaner" in the agent's namespace.
func tryHelm(r *rig.Rig, args ...string) (string, error) {
	r.Helper()
	program, err := release.Program(r.Ctx, tools.Helm)
	r.Must(err)
	return r.RunAsClient(r.Ctx, append([]string{program, "--namespace", rig.AgentNamespace}, args...)...)
}

// uninstallOnFailure keeps a release out of the next scenario's way. Called first, it runs after the agents' logs are
// printed.
func uninstallOnFailure(r *rig.Rig) {
	r.Cleanup(func() {
		if r.Failed() {
			_, _ = tryHelm(r, "uninstall", "gleaner", "--no-hooks", "--ignore-not-found")
		}
	})
}

// helmInstall installs or upgrades.
func helmInstall(r *rig.Rig, chart string, args ...string) {
	r.Helper()
	_, err := tryHelm(r, append([]string{"upgrade", "--install", "--create-namespace", "gleaner", chart}, args...)...)
	r.Must(err)
}

func helmUninstall(r *rig.Rig) {
	r.Helper()
	_, err := tryHelm(r, "uninstall", "gleaner")
	r.Must(err)
	r.AwaitNoAgent()
}

// nodeIsLabelled checks whether the Node has the label that the agent keeps on it.
func nodeIsLabelled(r *rig.Rig, want bool) func() error {
	return func() error {
		object, err := r.Client.CoreV1().Nodes().Get(r.Ctx, r.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		_, labelled := object.Labels["hyperpilot.io/be-enabled"]
		return rig.Want(labelled == want, "the node has the labels %v", object.Labels)
	}
}

// agentMayEvict checks what the API server lets the agent's service account do.
func agentMayEvict(r *rig.Rig, in, want string) func() error {
	return func() error {
		// kubectl fails when the answer is no.
		out, _ := r.Kubectl(r.Ctx, "", "auth", "can-i", "create", "pods", "--subresource=eviction", "-n", in,
			"--as=system:serviceaccount:gleaner:gleaner")
		return rig.Want(strings.TrimSpace(out) == want, "in %s the answer is %q", in, out)
	}
}

func helmLifecycle(r *rig.Rig) {
	uninstallOnFailure(r)
	chart := r.Manifest("chart")
	helmInstall(r, chart, "--set=networkPolicy.enabled=true,resourceQuota.enabled=true")
	agent := r.Deployed()
	p, own := heldPod(r, rig.NewPod("asleep").CPU(400, 900))
	r.Eventually("the agent labels its node", nodeIsLabelled(r, true))
	r.Eventually("the quota counts the agent", func() error {
		used := r.Kube("-n", rig.AgentNamespace, "get", "resourcequota", "gleaner", "-o=jsonpath={.status.used.pods}")
		return rig.Want(used == "1", "it counts %q", used)
	})
	r.Must(agentMayEvict(r, "default", "no")())

	// A change of the config reaches the same pod. Touching the pod has the kubelet pass it on at once.
	reconfigure := func(values string) {
		helmInstall(r, chart, "--reuse-values", "--set", values)
		r.Within(3*time.Minute, "the new config is in force", func() error {
			r.Kube("-n", rig.AgentNamespace, "annotate", "pod", agent.Pod.Name, "--overwrite",
				"touched="+strconv.FormatInt(time.Now().Unix(), 10))
			return p.Check(func(s rig.State) bool { return s.Idle == strings.Contains(values, "enforce") })
		})
	}
	reconfigure("config.mode=observe")
	p.AwaitSame(own)
	reconfigure("config.mode=enforce,config.eviction.namespaces={default}")
	p.AwaitHeld()
	now := r.Deployed().Pod
	expect(r, now.Name == agent.Pod.Name && now.Object().Status.ContainerStatuses[0].RestartCount == 0,
		"a change of the config restarted the agent")
	r.Eventually("the agent may evict in one namespace", agentMayEvict(r, "default", "yes"))
	r.Must(agentMayEvict(r, "kube-system", "no")())

	stop := r.Throughout("the pod is held back", cgroupIs(r, p.Dir, isIdle))
	r.Kube("-n", rig.AgentNamespace, "create", "secret", "generic", "prometheus", "--from-literal=bearer=letmein")
	helmInstall(r, chart, "--reuse-values", "--set=promql.tokenSecret.name=prometheus,promql.tokenSecret.key=bearer")
	agent = awaitSuccessor(r, agent)
	stop()
	effective := r.Kube("-n", rig.AgentNamespace, "exec", agent.Pod.Name, "--", "gleaner", "config", "check")
	expect(r, strings.Contains(effective, `tokenFile: "/etc/gleaner/promql/token"`),
		"the agent's config is:\n%s", effective)
	token := r.Sh(`cat "/proc/$(head -1 "$1/cgroup.procs")/root/etc/gleaner/promql/token"`,
		agent.Pod.State().Containers["gleaner"].Dir)
	expect(r, token == "letmein", "the agent's token file holds %q", token)

	helmUninstall(r)
	leftNoTrace(r, p, own)
	r.Must(nodeIsLabelled(r, false)())
	left := gleanerObjects(r)
	expect(r, len(left) == 0, "helm left objects behind: %v", left)
}

func helmProfiles(r *rig.Rig) {
	uninstallOnFailure(r)
	chart := r.Manifest("chart")
	p := r.Start(rig.NewPod("hog", "spin", "-threads", "1").CPU(400, 0))
	own := p.State()
	p.Label("BE")

	written := r.WatchWrites(p.Dir)
	helmInstall(r, chart, "--set=profile=read-only")
	agent := r.Deployed()
	agent.Ticks(2)
	agent.AwaitPod(p, "is measured and has a quota planned", func(pod stats.Pod) bool {
		return pod.Use > 0 && pod.Containers[0].Quota > 0 && !pod.Held
	})
	expect(r, len(written()) == 0, "the read-only agent wrote %v", written())
	r.Must(cmp.Or(p.Check(rig.Same(own)), nodeIsLabelled(r, false)()))
	process := r.Sh(`cd "/proc/$(head -1 "$1/cgroup.procs")"; grep ^Uid: status`,
		agent.Pod.State().Containers["gleaner"].Dir)
	expect(r, strings.Count(process, "65534") == 4, "the read-only agent runs with %s", process)
	noErrorsLogged(r, agent)

	helmInstall(r, chart, "--set=profile=no-socket")
	agent = awaitSuccessor(r, agent)
	p.Await("is held back by direct writes", func(s rig.State) bool { return s.Idle && s.Main().Limit() > 0 })
	expect(r, runtimeUpdates(r, own.Main().ID) == 0, "the agent without a socket reached the runtime")
	noErrorsLogged(r, agent)

	out, err := tryHelm(r, "upgrade", "gleaner", chart, "--set=profile=read-only")
	expect(r, err != nil && strings.Contains(out, "cannot release what no-socket holds back"),
		"a step down with pods held: %v: %s", err, out)
	r.Kube("-n", rig.AgentNamespace, "delete", "daemonset", "gleaner", "--cascade=foreground")
	leftNoTrace(r, p, own)
	helmInstall(r, chart, "--set=profile=read-only")
	r.Deployed()
	helmUninstall(r)
}

func kustomization(r *rig.Rig) {
	// The overlay is the one that the docs show.
	page, err := os.ReadFile(filepath.Join(r.Manifest("."), "../docs/install.md"))
	r.Must(err)
	_, overlay, _ := strings.Cut(string(page), "# kustomization.yaml\n")
	overlay, _, _ = strings.Cut(overlay, "```")
	r.Must(r.WriteFile(r.Ctx, "/opt/site/overlay/kustomization.yaml", []byte(overlay)))
	r.Sh(`mkdir /opt/site/gleaner; cp -r "$1" /opt/site/gleaner/deploy; `+
		`ctr -n k8s.io images tag docker.io/library/$2 registry.example.com/gleaner:v1.0.0`,
		r.Manifest("."), node.AgentImage)

	rendered := r.Kube("kustomize", "/opt/site/overlay")
	_, err = r.Kubectl(r.Ctx, rendered, "apply", "-f", "-")
	r.Must(err)
	agent := r.Deployed()
	image := agent.Pod.Object().Spec.Containers[0].Image
	expect(r, image == "registry.example.com/gleaner:v1.0.0", "the agent runs %s", image)
	effective := r.Kube("-n", rig.AgentNamespace, "exec", agent.Pod.Name, "--", "gleaner", "config", "check")
	expect(r, strings.Contains(effective, `namespaces: ["batch"]`), "the agent's config is:\n%s", effective)

	r.Eventually("the agent labels its node", nodeIsLabelled(r, true))
	r.Kube("-n", rig.AgentNamespace, "delete", "daemonset", "gleaner", "--cascade=foreground")
	r.Must(nodeIsLabelled(r, false)())
	r.Kube("delete", "-k", "/opt/site/overlay", "--ignore-not-found", "--wait=false")
}

// kustomizedNames moves and renames the agent's account, which the policy must follow.
func kustomizedNames(r *rig.Rig) {
	r.Must(r.WriteFile(r.Ctx, "/opt/renamed/overlay/kustomization.yaml",
		[]byte(
			"{resources: [../deploy], namespace: platform, namePrefix: site-, nameSuffix: -a, sortOptions: {order: fifo}}")))
	r.Sh(`cp -r "$1" /opt/renamed/deploy`, r.Manifest("."))
	r.Kube("apply", "-k", "/opt/renamed/overlay")
	r.Cleanup(func() { r.Kube("delete", "-k", "/opt/renamed/overlay") })
	r.Eventually("the agent labels its node", nodeIsLabelled(r, true))
	pods, err := r.Client.CoreV1().Pods("platform").List(r.Ctx, metav1.ListOptions{})
	r.Must(err)
	other := secondNode(r)
	isConfined(r, tokenOf(r, r.PodOf(&pods.Items[0])), other)
	// Without this, it would release the node at each upgrade.
	r.Kube("auth", "can-i", "get", "daemonset/site-gleaner-a", "-n", "platform",
		"--as=system:serviceaccount:platform:site-gleaner-a")

	// An administrator's account has every verb, and is no agent.
	r.Kube("-n", "platform", "create", "serviceaccount", "admin")
	r.Kube("create", "clusterrolebinding", "platform-admin", "--clusterrole=cluster-admin",
		"--serviceaccount=platform:admin")
	patch := patchWith(r, strings.TrimSpace(r.Kube("-n", "platform", "create", "token", "admin")))
	r.Eventually("the administrator may change any Node", func() error {
		return patch(other, `{"spec":{"unschedulable":true}}`)
	})
}

// openShiftAPI has that API served, but not the admission plugin behind it.
func openShiftAPI(r *rig.Rig) {
	const sccs = "securitycontextconstraints.security.openshift.io"
	applyYAML(r, definition(sccs, "v1", "SecurityContextConstraints", "Cluster"))
	uninstallOnFailure(r)
	r.Eventually("the API is served", func() error {
		_, err := r.Kubectl(r.Ctx, "", "get", sccs)
		return err
	})
	helmInstall(r, r.Manifest("chart"))
	r.Kube("get", sccs, "gleaner")
	r.Kube("auth", "can-i", "use", sccs+"/gleaner", "-n", rig.AgentNamespace, "--as=system:serviceaccount:gleaner:gleaner")
	hooks, err := tryHelm(r, "get", "hooks", "gleaner")
	r.Must(err)
	expect(r, strings.Contains(hooks, "runAsNonRoot") && !strings.Contains(hooks, "runAsUser"),
		"OpenShift would refuse the hook's user:\n%s", hooks)
	_, err = tryHelm(r, "uninstall", "gleaner", "--no-hooks")
	r.Must(err)
	r.AwaitNoAgent()
	left := r.Kube("get", sccs, "-o=name")
	expect(r, !strings.Contains(left, "gleaner"), "helm left %s", left)
}

func exampleWorkloads(r *rig.Rig) {
	for file, labels := range map[string]string{
		"ci-runners.yaml": ".spec.template.metadata.labels", "spark/executor.yaml": ".metadata.labels",
	} {
		out := r.Kube("create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f",
			r.Manifest("examples/"+file), "-o=jsonpath={"+labels+"}")
		expect(r, strings.Contains(out, `"`+rig.ClassLabel+`":"BE"`), "the pods of %s have the labels %s", file, out)
	}
}
