package node

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"gleaner.dev/gleaner/test/node/internal/remote"
)

// ServiceName names one of the node's daemons.
type ServiceName string

// The daemons that a test may stop, start and signal.
const (
	Kubelet    ServiceName = "kubelet"
	Containerd ServiceName = "containerd"
	APIServer  ServiceName = "kube-apiserver"
	InfluxDB   ServiceName = "influxd"
	Docker     ServiceName = "dockerd"    // after [Node.StartDocker]
	Prometheus ServiceName = "prometheus" // after [Node.StartPrometheus]
	Kueue      ServiceName = "kueue"      // after [Node.StartKueue]
)

const (
	etcd              ServiceName = "etcd"
	controllerManager ServiceName = "kube-controller-manager"
	scheduler         ServiceName = "kube-scheduler"
	ownLoad           ServiceName = "noded"
)

// controllers leaves out the node lifecycle controller, so that pods stay as they are while the
// kubelet is stopped, and on a Node that has no kubelet.
const controllers = "serviceaccount,serviceaccount-token,root-ca-cert-publisher,clusterrole-aggregation,namespace," +
	"garbagecollector,podgc,daemonset,deployment,replicaset,statefulset,job,ttl-after-finished,disruption," +
	"resourcequota,horizontalpodautoscaling"

// commandLines holds each daemon's flags. "@" stands for the node's folder.
var commandLines = map[ServiceName]string{
	etcd: `--data-dir=/run/etcd --logger=zap --log-level=warn --heartbeat-interval=200 --election-timeout=1000
		--listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379
		--listen-peer-urls=http://127.0.0.1:2380 --initial-advertise-peer-urls=http://127.0.0.1:2380
		--initial-cluster=default=http://127.0.0.1:2380`,
	APIServer: `--etcd-servers=http://127.0.0.1:2379 --secure-port=443 --advertise-address=` + bridgeAddress + `
		--service-cluster-ip-range=` + serviceNetwork + ` --authorization-mode=Node,RBAC --allow-privileged
		--tls-cert-file=@/server.crt --tls-private-key-file=@/server.key --client-ca-file=@/ca.crt
		--service-account-key-file=@/server.crt --service-account-signing-key-file=@/server.key
		--service-account-issuer=https://kubernetes.default.svc --kubelet-preferred-address-types=InternalIP
		--kubelet-client-certificate=@/admin.crt --kubelet-client-key=@/admin.key
		--disable-admission-plugins=TaintNodesByCondition --enable-priority-and-fairness=false
		--endpoint-reconciler-type=none --profiling=false`,
	controllerManager: `--kubeconfig=@/admin.kubeconfig --leader-elect=false --controllers=` + controllers + `
		--root-ca-file=@/ca.crt --service-account-private-key-file=@/server.key --kube-api-qps=500 --kube-api-burst=1000
		--tls-cert-file=@/server.crt --tls-private-key-file=@/server.key --feature-gates=WatchListClient=false`,
	scheduler: `--kubeconfig=@/admin.kubeconfig --leader-elect=false --kube-api-qps=500 --kube-api-burst=1000
		--tls-cert-file=@/server.crt --tls-private-key-file=@/server.key`,
	ownLoad:  `load ` + ownLoadFile,
	InfluxDB: `run -config @/influxdb.toml`,
	Prometheus: `--config.file=@/prometheus.yaml --storage.tsdb.path=/run/prometheus --web.listen-address=` +
		prometheusAddress,
	Kueue:      `--config=@/kueue.yaml --kubeconfig=@/admin.kubeconfig`,
	Containerd: `--config=@/containerd.toml`,
	Kubelet:    `--config=@/kubelet.yaml --kubeconfig=@/kubelet.kubeconfig --housekeeping-interval=30s`,
	Docker: `--bridge=none --iptables=false --ip-forward=false --oom-score-adjust=0 --storage-driver=overlay2
		--containerd=` + ContainerdSocket,
}

func (n *Node) commandLine(name ServiceName) []string {
	argv := strings.Fields(onNode("bin/"+string(name)) + " " + strings.ReplaceAll(commandLines[name], "@", remote.Dir))
	if name == Kubelet {
		argv = append(argv, "--hostname-override="+n.Name, "--node-ip="+n.Address)
	}
	if name == APIServer && n.options.AlwaysPullImages {
		argv = append(argv, "--enable-admission-plugins=AlwaysPullImages")
	}
	if name == APIServer && n.options.MutatingPolicy && n.Kubernetes == Kubernetes134 {
		argv = append(argv, "--feature-gates=MutatingAdmissionPolicy=true",
			"--runtime-config=admissionregistration.k8s.io/v1beta1=true,admissionregistration.k8s.io/v1alpha1=true")
	}
	return argv
}

func (n *Node) defineServices() map[ServiceName]*Service {
	answers := func(url string) step {
		return func(ctx context.Context) error {
			_, err := n.request(ctx, http.MethodGet, url)
			return err
		}
	}
	succeeds := func(argv ...string) step {
		return func(ctx context.Context) error {
			_, err := n.Run(ctx, argv...)
			return err
		}
	}
	serves := map[ServiceName]step{
		etcd:              answers("http://127.0.0.1:2379/health"),
		APIServer:         answers(n.APIServerURL + "/readyz"),
		controllerManager: answers("https://127.0.0.1:10257/healthz"),
		scheduler:         answers("https://127.0.0.1:10259/readyz"),
		InfluxDB:          answers(n.InfluxURL + "/ping"),
		Containerd:        inOrder(n.accepts("unix", ContainerdSocket), succeeds("ctr", "version")),
		Kubelet:           n.accepts("tcp", "127.0.0.1:10248"),
		Prometheus:        answers(PrometheusURL + "/-/ready"),
		Kueue:             answers(kueueReadyURL),
		ownLoad:           succeeds("grep", "-q", " /proc/stat ", "/proc/self/mountinfo"),
		Docker:            succeeds("docker", "version"),
	}
	services := map[ServiceName]*Service{}
	for name, check := range serves {
		service := &Service{name: name, serves: check, host: n.control}
		if n.Kind == Virtual && (name == Kubelet || name == Containerd) {
			service.host, service.supervisor = n.worker, systemdUnit{host: n.worker, name: string(name)}
		} else {
			service.supervisor = &plainProcess{
				host: n.control, command: remote.Command{Argv: n.commandLine(name), Log: logPath(name)},
			}
		}
		services[name] = service
	}
	return services
}

func (n *Node) accepts(network, address string) step {
	return func(ctx context.Context) error {
		conn, err := n.Dial(ctx, network, address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// request calls a server from the node's namespaces, and returns the body of a successful answer.
func (n *Node) request(ctx context.Context, method, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := n.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s answered %s: %s", url, response.Status, body)
	}
	return body, err
}
