package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/kube"
)

const usualConfigMap = "gleaner/gleaner"

// rulesSource says where the rules that the agents follow are kept.
type rulesSource struct{ file, configMap string }

func (s *rulesSource) addConfigMap(flags *pflag.FlagSet) {
	flags.StringVar(&s.configMap, "configmap", usualConfigMap, "NAMESPACE/NAME of the agents' ConfigMap")
}

type foundRules struct {
	config.Config
	origin string
	// doubt says why the defaults stand in for the agents' rules.
	doubt error
}

// load makes do with the defaults only where the user named no source.
func (s rulesSource) load(ctx context.Context, cluster *rest.Config) (foundRules, error) {
	if s.file != "" {
		file, err := loadFile(s.file, os.Stdin)
		return foundRules{Config: file, origin: fmt.Sprintf("%q", s.file)}, err
	}
	namespace, name, _ := strings.Cut(s.configMap, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return foundRules{}, fmt.Errorf("--configmap: %q is not NAMESPACE/NAME, such as %s", s.configMap, usualConfigMap)
	}
	client, err := kube.NewClient(cluster, corev1.SchemeGroupVersion)
	if err != nil {
		return foundRules{}, err
	}
	var object corev1.ConfigMap
	var found config.Config
	origin := "the ConfigMap " + s.configMap
	err = client.Get().Namespace(namespace).Resource("configmaps").Name(name).Do(ctx).Into(&object)
	switch {
	case err == nil:
		found, err = config.InConfigMap(&object)
	case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		return foundRules{}, explainPodsError(ctx, fmt.Errorf("read %s: %w", origin, err), "")
	}
	if err == nil {
		return foundRules{Config: found, origin: origin}, nil
	}
	err = fmt.Errorf("read %s: %w", origin, err)
	if s.configMap != usualConfigMap {
		return foundRules{}, err
	}
	return foundRules{Config: config.Default(), origin: "the defaults", doubt: err}, nil
}

// loadFile takes all that `config check` does. "-" is standard input.
func loadFile(path string, stdin io.Reader) (config.Config, error) {
	name := "on standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return config.Config{}, fmt.Errorf("read the config: %w", err)
		}
		defer func() { _ = file.Close() }()
		name, stdin = path, file
	}
	found, err := config.Unwrap(stdin)
	if err != nil {
		err = fmt.Errorf("config %s: %w", name, err)
	}
	return found, err
}
