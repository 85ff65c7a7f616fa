package node

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"

	"sigs.k8s.io/yaml"

	"gleaner.dev/gleaner/test/node/internal/remote"
)

const (
	// ContainerdSocket is where the node's containerd listens.
	ContainerdSocket = "/run/containerd/containerd.sock"
	// SandboxedHandler is a second runtime handler for a RuntimeClass to name. It is no sandbox.
	SandboxedHandler = "sandboxed"

	// ScratchDir is a folder on the node's disk that goes with the node.
	ScratchDir = remote.Dir + "/scratch"

	crunFolder = "crun"
)

// ReconfigureKubelet restarts the kubelet with the top-level KubeletConfiguration keys of extraYAML
// in place of the base's. An empty string gives the base again. The CPU manager's state is dropped,
// so that its policy can change.
func (n *Node) ReconfigureKubelet(ctx context.Context, extraYAML string) error {
	config, err := n.kubeletConfig(extraYAML)
	if err != nil {
		return err
	}
	kubelet := n.Service(Kubelet)
	if err := kubelet.Stop(ctx); err != nil {
		return err
	}
	if err := n.WriteFile(ctx, onNode("kubelet.yaml"), config); err != nil {
		return err
	}
	if _, err := n.Run(ctx, "rm", "-f", "/var/lib/kubelet/cpu_manager_state"); err != nil {
		return err
	}
	return kubelet.Start(ctx)
}

func (n *Node) kubeletConfig(extraYAML string) ([]byte, error) {
	driver := "cgroupfs"
	if n.Kind == Virtual {
		driver = "systemd"
	}
	config := map[string]json.RawMessage{}
	for _, layer := range []string{kubeletBase, "cgroupDriver: " + driver, extraYAML} {
		var keys map[string]json.RawMessage
		if err := yaml.Unmarshal([]byte(layer), &keys); err != nil {
			return nil, fmt.Errorf("parse the kubelet configuration %q: %w", layer, err)
		}
		maps.Copy(config, keys)
	}
	return yaml.Marshal(config)
}

const kubeletBase = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://` + ContainerdSocket + `
staticPodPath: ` + remote.Dir + `/manifests
volumePluginDir: ` + remote.Dir + `/volume-plugins
tlsCertFile: ` + remote.Dir + `/server.crt
tlsPrivateKeyFile: ` + remote.Dir + `/server.key
authentication: {x509: {clientCAFile: ` + remote.Dir + `/ca.crt}}
maxPods: 300
kubeAPIQPS: 500
kubeAPIBurst: 1000
oomScoreAdj: 0
maxOpenFiles: 16384
failSwapOn: false
failCgroupV1: false
makeIPTablesUtilChains: false
hairpinMode: none
resolvConf: ""
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
`

// containerdConfig is in version 2 of the format, which both 1.6 and 2.x read.
func (n *Node) containerdConfig() string {
	runtime := "runc"
	if n.options.Crun {
		runtime = onNode(crunFolder + "/bin/crun")
	}
	spec := ""
	if n.options.OwnLoad {
		spec = onNode(baseSpec)
	}
	return fmt.Sprintf(`version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %[1]q
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "%[2]s/cni/bin", conf_dir = "%[2]s/cni/conf" }

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = %[6]q
options = { SystemdCgroup = %[3]t, BinaryName = %[5]q }

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.%[4]s]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = %[6]q
options = { SystemdCgroup = %[3]t, BinaryName = %[5]q }
`, WorkloadImage, remote.Dir, n.Kind == Virtual, SandboxedHandler, runtime, spec)
}

const cniConfig = `{
  "cniVersion": "1.0.0",
  "name": "pods",
  "plugins": [{
    "type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
    "ipam": {"type": "host-local", "subnet": "` + podNetwork + `"}
  }]
}`

const influxDBConfig = `reporting-disabled = true

[meta]
dir = "/run/influxdb/meta"

[data]
dir = "/run/influxdb/data"
wal-dir = "/run/influxdb/wal"
query-log-enabled = false

[monitor]
store-enabled = false

[continuous_queries]
enabled = false

[http]
bind-address = "` + influxDBAddress + `"
log-enabled = false
`

func (n *Node) kubeconfig(authority []byte, user credential) string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: test, user: {client-certificate-data: %q, client-key-data: %q}}]
`, n.APIServerURL, encode(authority), encode(user.certificate), encode(user.key))
}
