package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	flags.StringVar(&f.kubeconfig, "kubeconfig", "",
		"kubeconfig file (default $KUBECONFIG, in-cluster, then ~/.kube/config)")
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
	cluster, err := f.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no kubeconfig")
	}
	return cluster, err
}

func (f clusterFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// namespace is the one that kubectl would use. What is wrong with the kubeconfig shows when it is loaded.
func (f clusterFlags) namespace() string {
	namespace, _, _ := f.loader().Namespace()
	return cmp.Or(namespace, "default")
}

// withTimeout ends ctx after a --timeout, unless that is lifted first, as it is once a watch has begun.
func withTimeout(ctx context.Context, timeout time.Duration) (_ context.Context, lift func() bool, err error) {
	if timeout < 0 {
		return nil, nil, fmt.Errorf("--timeout: %v is negative: use 0 to wait for ever", timeout)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	giveUp := func() { cancel(fmt.Errorf("gave up after %v", timeout)) }
	return ctx, time.AfterFunc(cmp.Or(timeout, math.MaxInt64), giveUp).Stop, nil
}

// explainPodsError adds the fix to the error of a request.
func explainPodsError(ctx context.Context, err error, ifForbidden string) error {
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("the API server has not answered: %w; see --timeout", context.Cause(ctx))
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; %s", err, ifForbidden)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w; log in to the cluster again", err)
	}
	return fmt.Errorf("%w; check --kubeconfig and --context", err)
}
