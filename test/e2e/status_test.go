package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// plugin returns the command line of `kubectl gleaner`, for an administrator outside the agent's pod.
func plugin(r *rig.Rig, args ...string) []string {
	const script = `mkdir -p /run/plugins; [ -e /run/plugins/kubectl-gleaner ] || ln -s "$1" /run/plugins/kubectl-gleaner
		export PATH=/run/plugins:$PATH KUBECONFIG="$2"; shift 2; exec "$@"`
	return slices.Concat([]string{"sh", "-ec", script, "sh", node.AgentPath, r.Kubeconfig, "kubectl", "gleaner"}, args)
}

// inAgent returns the command line that runs gleaner in the agent's pod.
func inAgent(r *rig.Rig, args ...string) []string {
	return append([]string{
		"kubectl", "--kubeconfig", r.Kubeconfig, "-n", rig.AgentNamespace, "exec", "ds/gleaner", "--", "gleaner",
	}, args...)
}

// prints checks a command's success or failure, and that its output matches every pattern.
func prints(r *rig.Rig, argv []string, succeeds bool, patterns ...string) error {
	out, err := r.Run(r.Ctx, argv...)
	if (err == nil) != succeeds {
		return fmt.Errorf("%v ended with %v:\n%s", argv, err, out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(out) {
			return fmt.Errorf("nothing matches %s in:\n%s", pattern, out)
		}
	}
	return nil
}

func statusOfANode(r *rig.Rig) {
	agent := r.Deploy()
	// The limit is below the minimum quota, and so is the quota whatever the load.
	pods := r.StartAll(rig.NewPod("service", "spin", "-threads", "1").Guaranteed(50),
		rig.NewPod("batch", "spin", "-threads", "1").CPU(10, 40).BE())
	service, batch := pods[0], pods[1]
	r.Kube("label", "node", r.Name, "gleaner.dev/mode=suppress")
	r.Cleanup(func() { r.Kube("label", "node", r.Name, "gleaner.dev/mode-") })

	for _, argv := range [][]string{inAgent(r, "status"), plugin(r, "status", r.Name)} {
		r.Eventually("the status shows both pods, and the brake", func() error {
			return prints(r, argv, true,
				`^Node: +`+r.Name+`, in suppress mode`, `^Load: +\d+% \(HP \d+%`, `^Budget: +0m of `+r.Size().String(),
				`^Cluster: +closed`, `^Levers: +idle class on, admission through containerd, cgroup v`,
				`^\d+s +disable_be +1 +0m +the node is in suppress mode`,
				`^default/`+batch.Name+` +main +BE +Burstable +[1-9]\d*m +40m +[1-9]\d*% +held`,
				`^default/`+service.Name+` +main +HP +Guaranteed +[1-9]\d*m +50m +[1-9]\d*%$`,
				`^gleaner/`+agent.Pod.Name+` +gleaner +HP +Burstable +\d+m +- +0%$`)
		})
	}
	record := agent.Status()
	expect(r, len(record.Pods) == 1 && record.Pods[0].Name == batch.Name,
		"read as a record, the status has the pods %+v", record.Pods)

	watch, err := r.Spawn(r.Ctx,
		plugin(r, "status", "node/"+r.Name, "--watch", "--interval", "500ms", "--timeout", "5s", "-o", "json")...)
	r.Must(err)
	r.Cleanup(func() { _ = watch.Signal(syscall.SIGKILL) }) // It has ended, unless the test fails.
	awaitFrame := func(what string, ok func(stats.Status) bool) {
		r.Eventually("the watch shows "+what, func() error {
			lines := strings.Split(strings.TrimSpace(watch.Output()), "\n")
			var status stats.Status
			err := json.Unmarshal([]byte(lines[len(lines)-1]), &status)
			return rig.Want(err == nil && ok(status), "its last line is %s", lines[len(lines)-1])
		})
	}
	awaitFrame("all pods", func(s stats.Status) bool { return len(s.AllPods) == 3 })
	resume := freeze(r, agent)
	r.Eventually("the watch reports the silence", func() error {
		return rig.Want(strings.Contains(watch.Output(), "no answer within 5s; trying again"), "it has not")
	})
	resume()
	r.Kube("label", "node", r.Name, "gleaner.dev/mode=enforce", "--overwrite")
	awaitFrame("the end of the brake", func(s stats.Status) bool {
		return slices.ContainsFunc(s.Actions, func(run stats.ActionRun) bool { return run.Action == "enable_be" })
	})
	r.Must(watch.Signal(syscall.SIGINT))
	code, err := watch.Wait(r.Ctx)
	expect(r, code == 0 && err == nil, "Ctrl-C ended the watch with %d and %v", code, err)
}

// freeze stops the agent's process, until resume is called or the test ends.
func freeze(r *rig.Rig, agent *rig.Agent) (resume func()) {
	dir := agent.Pod.State().Containers["gleaner"].Dir
	signal := func(name string) { r.Sh(`kill -s "$2" $(cat "$1/cgroup.procs")`, dir, name) }
	resume = func() { signal("CONT") }
	r.Cleanup(resume)
	signal("STOP")
	return resume
}

func statusOfAFleet(r *rig.Rig) {
	agent := r.Deploy()
	// Neither has a kubelet. The DaemonSet puts a pod on the first only.
	for name, labels := range map[string]map[string]string{
		"down": {"kubernetes.io/os": "linux", "pool": "spare"}, "left-out": nil,
	} {
		_, err := r.Client.CoreV1().Nodes().Create(r.Ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
			Status: corev1.NodeStatus{
				Allocatable: corev1.ResourceList{
					"cpu": resource.MustParse("1"), "memory": resource.MustParse("1Gi"), "pods": resource.MustParse("9"),
				},
			},
		}, metav1.CreateOptions{})
		r.Must(err)
	}
	r.Cleanup(func() {
		r.Kube("label", "node", "down", "kubernetes.io/os-")
		// Until the DaemonSet's controller has seen that, it would make the pod again.
		r.Kube("-n", rig.AgentNamespace, "wait", "daemonset/gleaner", "--for", "jsonpath={.status.desiredNumberScheduled}=1",
			"--timeout=1m")
		r.Kube("-n", rig.AgentNamespace, "delete", "pod", "--field-selector", "spec.nodeName=down", "--force")
		r.Kube("delete", "node", "down", "left-out")
	})
	rows := []string{
		`^down( +-)+ +the agent does not run: its pod is Pending$`, `^left-out( +-){11} +no agent runs on this node$`,
		`^` + r.Name + ` +enforce +\d+% +\d+% +\d+% +\d+m +- +\S+ +0 `,
	}
	r.Eventually("each node has its row", func() error { return prints(r, plugin(r, "status"), true, rows...) })
	r.Must(prints(r, []string{node.AgentPath, "status", "--kubeconfig", r.Kubeconfig}, true, rows...))
	r.Must(prints(r, plugin(r, "status", "-l", "pool=spare", "-o", "json"), true,
		`\A\[\s+\{\s+"node": "down",\s+"pod": "gleaner-\w+",\s+"error": "[^"]+"\s+\}\s+\]`))
	r.Must(prints(r, plugin(r, "status", "left-out"), false, `node "left-out" has no agent`))
	r.Must(prints(r, plugin(r, "status", "-n", "default"), false, `no agent in namespace "default"`))
	r.Must(prints(r, plugin(r, "status", "--nope"), false, "see `kubectl gleaner status --help`"))
	r.Must(prints(r, plugin(r, "doctor"), false, `^agent +fail +the agent does not run.*\(on down\)`,
		`^agent +warn +no agent runs.*\(on left-out\)`))

	freeze(r, agent)
	r.Must(prints(r, plugin(r, "status", "--timeout", "1s"), true, rows[0], `^`+r.Name+`( +-)+ +no answer within 1s$`))
}

// statusAsAnotherUser holds status to the permissions that the manual names.
func statusAsAnotherUser(r *rig.Rig) {
	r.Deploy()
	const kubeconfig = "/run/viewer.kubeconfig"
	inNamespace := func(args ...string) string { return r.Kube(append([]string{"-n", rig.AgentNamespace}, args...)...) }
	grant := func(name string, rule ...string) {
		inNamespace(append([]string{"create", "role", name}, rule...)...)
		inNamespace("create", "rolebinding", name, "--role", name, "--serviceaccount", "gleaner:viewer")
	}
	inNamespace("create", "serviceaccount", "viewer")
	r.Sh(`export KUBECONFIG="$2"; kubectl --kubeconfig "$1" config view --raw --flatten > "$2"
		kubectl config set-credentials viewer --token "$3"
		kubectl config set-context viewer --user viewer --cluster "$(kubectl config get-clusters | tail -1)"`,
		r.Kubeconfig, kubeconfig, strings.TrimSpace(inNamespace("create", "token", "viewer")))
	viewer := func(args ...string) []string {
		return plugin(r, append(args, "--kubeconfig", kubeconfig, "--context", "viewer", "-n", rig.AgentNamespace)...)
	}

	r.Must(prints(r, viewer("status"), false, `cannot list resource "pods"`))
	grant("list", "--verb", "list", "--resource", "pods")
	r.Eventually("the port-forward is refused", func() error {
		return prints(r, viewer("status", r.Name), false, `port-forward: .*"pods/portforward"`)
	})
	r.Must(prints(r, viewer("doctor"), false, `^coverage +fail`, `^agent +skip +no permission to port-forward`,
		`^rbac +skip +no permission`, `^rivals +skip +no permission`))
	grant("forward", "--verb", "get,create", "--resource", "pods/portforward")
	r.Eventually("the node has its row", func() error {
		return prints(r, viewer("status"), true, `^`+r.Name+` +enforce `)
	})
	r.Must(prints(r, plugin(r, "status", "--context", "missing"), false, `context "missing" does not exist`))
}
