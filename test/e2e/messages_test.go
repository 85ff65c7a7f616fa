package e2e

import (
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// kubeconfigAs returns the path of an administrator's kubeconfig that acts as another user.
func kubeconfigAs(r *rig.Rig, user string) string {
	r.Helper()
	admin, err := r.ReadFile(r.Ctx, r.Kubeconfig)
	r.Must(err)
	config, err := clientcmd.Load(admin)
	r.Must(err)
	for _, credentials := range config.AuthInfos {
		credentials.Impersonate = user
	}
	text, err := clientcmd.Write(*config)
	r.Must(err)
	path := "/run/" + user + ".kubeconfig"
	r.Must(r.WriteFile(r.Ctx, path, text))
	return path
}

// runFails expects one more argument to end `gleaner run` with one line, which has a cause and a fix.
func runFails(r *rig.Rig, arg, cause, fix string) {
	r.Helper()
	out, err := r.Run(r.Ctx, node.AgentPath, "run",
		"--node-name", r.Name, "--kubeconfig", r.Kubeconfig, "--listen", "127.0.0.1:0", arg)
	explained := strings.Count(out, "\n") == 1 && strings.Contains(out, cause) && strings.Contains(out, fix)
	expect(r, err != nil && explained, "%s should fail with one line of %q and %q: %v: %s", arg, cause, fix, err, out)
}

// badFlags needs a kubelet: the agent looks for its cgroups before it asks the API server.
func badFlags(r *rig.Rig) {
	runFails(r, "--nodename=x", "unknown flag: --nodename", "--help")
	runFails(r, "--mode=fast", `"fast" is not a mode`, "enforce, observe or suppress")
	runFails(r, "--node-name=elsewhere", `no node "elsewhere"`, "kubectl get nodes")
	runFails(r, "--kubeconfig="+kubeconfigAs(r, "nobody"), "no permission to get nodes", "deploy/daemonset.yaml")

	// This user may read nodes, and only list pods.
	r.Kube("create", "clusterrole", "half", "--verb=get,list,watch", "--resource=nodes")
	r.Kube("create", "clusterrole", "lister", "--verb=list", "--resource=pods")
	r.Kube("create", "clusterrolebinding", "half", "--clusterrole=half", "--user=half")
	r.Kube("create", "clusterrolebinding", "lister", "--clusterrole=lister", "--user=half")
	runFails(r, "--kubeconfig="+kubeconfigAs(r, "half"), "no permission to watch pods", "deploy/daemonset.yaml")
	runFails(r, "--cgroupfs=/run", "neither a cgroup v2 tree", "--cgroupfs")
	runFails(r, "--runtime-endpoint=/run/no.sock", "is not a Unix socket", "leave it empty")
}
