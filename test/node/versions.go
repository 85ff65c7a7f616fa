package node

import (
	"errors"
	"fmt"

	"gleaner.dev/gleaner/hack/tools"
)

// Version is a minor release of Kubernetes.
type Version string

const (
	// Kubernetes134 is the default of a namespace node, for which nothing then has to be built.
	Kubernetes134 Version = "1.34"
	// Kubernetes137 is the default of the other kinds.
	Kubernetes137 Version = "1.37"
)

// withDefaults fills in what the caller has left open, and refuses what cannot be had.
func (o Options) withDefaults() (Options, error) {
	if o.Kind == "" {
		o.Kind = Namespace
	}
	if o.Kubernetes == "" {
		o.Kubernetes = Kubernetes137
		if o.Kind == Namespace {
			o.Kubernetes = Kubernetes134
		}
	}
	if err := Unavailable(o.Kind); err != nil {
		return o, err
	}
	if o.Kubernetes != Kubernetes134 && o.Kubernetes != Kubernetes137 {
		return o, fmt.Errorf("no test node runs Kubernetes %q: use %s or %s", o.Kubernetes, Kubernetes134, Kubernetes137)
	}
	if o.OldKernel && o.Kind != Virtual {
		return o, errors.New("a namespace node has the host's kernel: use a virtual one for Linux 6.1")
	}
	if o.OwnLoad && o.Kind != Namespace {
		return o, errors.New("only a namespace node can be shown its own load: leave OwnLoad out")
	}
	return o, nil
}

// tools lists those of the node's kind, in the versions that the options choose.
func (n *Node) tools() []tools.Tool {
	needed := map[Kind][]tools.Tool{
		Namespace:    tools.NamespaceNode(),
		Virtual:      tools.VirtualNode(),
		ControlPlane: {tools.Kubernetes, tools.Etcd, tools.Busybox},
	}[n.Kind]
	for i, tool := range needed {
		switch tool.Name {
		case tools.Kubernetes.Name, tools.OldKubernetes.Name:
			needed[i] = n.kubernetesTool()
		case tools.Etcd.Name, tools.OldEtcd.Name:
			needed[i] = oldIf(n.Kubernetes == Kubernetes134, tools.OldEtcd, tools.Etcd)
		case tools.Containerd.Name:
			needed[i] = oldIf(n.options.OldContainerd, tools.OldContainerd, tools.Containerd)
		case tools.Guest.Name:
			needed[i] = n.guestTool()
		}
	}
	if n.options.Crun {
		needed = append(needed, n.crun())
	}
	return needed
}

func (n *Node) kubernetesTool() tools.Tool {
	return oldIf(n.Kubernetes == Kubernetes134, tools.OldKubernetes, tools.Kubernetes)
}

func (n *Node) guestTool() tools.Tool { return oldIf(n.OldKernel, tools.OldGuest, tools.Guest) }

func oldIf(wanted bool, old, current tools.Tool) tools.Tool {
	if wanted {
		return old
	}
	return current
}
