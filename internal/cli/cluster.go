package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// clusterFlags choose a cluster as kubectl's flags of the same names do.
type clusterFlags struct{ kubeconfig, context string }

func (f *clusterFlags) add(flags *pflag.FlagSet) {
	f.addKubeconfig(flags)
	flags.StringVar(&f.context, "context", "", "the kubeconfig's context (default: its current one)")
}

func (f *clusterFlags) addKubeconfig(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default $KUBECONFIG, in-cluster, then ~/.kube/config)")
}

// config makes no request. Its error says what to do.
func (f clusterFlags) config() (*rest.Config, error) {
	cluster, err := f.load()
	if err != nil {
		return nil, fmt.Errorf("find the cluster: %w; run in a pod with a service account, or set --kubeconfig", err)
	}
	return cluster, nil
}

func (f clusterFlags) load() (*rest.Config, error) {
	if f == (clusterFlags{}) && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
		if inCluster, err := rest.InClusterConfig(); !errors.Is(err, rest.ErrNotInCluster) {
			return inCluster, err
		}
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	cluster, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no kubeconfig")
	}
	return cluster, err
}
