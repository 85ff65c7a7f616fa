package e2e

import (
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func messages(r *rig.Rig) {
	// An administrator's kubeconfig that acts as a user who may read nodes, and only list pods.
	r.Kube("create", "clusterrole", "half", "--verb=get,list,watch", "--resource=nodes")
	r.Kube("create", "clusterrole", "lister", "--verb=list", "--resource=pods")
	r.Kube("create", "clusterrolebinding", "half", "--clusterrole=half", "--user=half")
	r.Kube("create", "clusterrolebinding", "lister", "--clusterrole=lister", "--user=half")
	admin, err := r.ReadFile(r.Ctx, r.Kubeconfig)
	r.Must(err)
	for _, user := range []string{"half", "nobody"} {
		config, err := clientcmd.Load(admin)
		r.Must(err)
		for _, credentials := range config.AuthInfos {
			credentials.Impersonate = user
		}
		text, err := clientcmd.Write(*config)
		r.Must(err)
		r.Must(r.WriteFile(r.Ctx, "/run/"+user+".kubeconfig", text))
	}

	for _, c := range []struct{ arg, cause, fix string }{
		{"--nodename=x", "unknown flag: --nodename", "--help"},
		{"--mode=fast", `"fast" is not a mode`, "enforce, observe or suppress"},
		{"--node-name=elsewhere", `no node "elsewhere"`, "kubectl get nodes"},
		{"--kubeconfig=/run/nobody.kubeconfig", "no permission to get nodes", "deploy/daemonset.yaml"},
		{"--kubeconfig=/run/half.kubeconfig", "no permission to watch pods", "deploy/daemonset.yaml"},
		{"--cgroupfs=/run", "neither a cgroup v2 tree", "--cgroupfs"},
		{"--runtime-endpoint=/run/no.sock", "is not a Unix socket", "leave it empty"},
	} {
		out, err := r.Run(r.Ctx, node.AgentPath, "run", "--node-name", r.Name, "--kubeconfig", r.Kubeconfig, "--listen", "127.0.0.1:0", c.arg)
		expect(r, err != nil && strings.Count(out, "\n") == 1 && strings.Contains(out, c.cause) && strings.Contains(out, c.fix),
			"%s should fail with one line that has %q and %q: %v: %s", c.arg, c.cause, c.fix, err, out)
	}
}
