package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

const usualConfigMap, usualConfigKey = "gleaner/gleaner", "config.yaml"

// rulesSource says where the rules that the agents follow are kept.
type rulesSource struct{ file, configMap string }

func (s *rulesSource) addConfigMap(flags *pflag.FlagSet) {
	flags.StringVar(&s.configMap, "configmap", usualConfigMap, "NAMESPACE/NAME of the agents' ConfigMap")
}

type foundRules struct {
	podtracker.Rules
	origin string
	// doubt says why the defaults stand in for the agents' rules.
	doubt error
}

// load makes do with the defaults only where the user named no source.
func (s rulesSource) load(ctx context.Context, cluster *rest.Config) (foundRules, error) {
	if s.file != "" {
		file, err := config.Load(s.file)
		return foundRules{Rules: file.Rules, origin: fmt.Sprintf("%q", s.file)}, err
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
	switch err = client.Get().Namespace(namespace).Resource("configmaps").Name(name).Do(ctx).Into(&object); {
	case err == nil:
		found, err = configIn(&object)
	case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		return foundRules{}, explainPodsError(ctx, fmt.Errorf("read %s: %w", origin, err), "")
	}
	if err == nil {
		return foundRules{Rules: found.Rules, origin: origin}, nil
	}
	if err = fmt.Errorf("read %s: %w", origin, err); s.configMap != usualConfigMap {
		return foundRules{}, err
	}
	return foundRules{Rules: config.Default().Rules, origin: "the defaults", doubt: err}, nil
}

// configIn reads the usual key, or the only one. A file in UTF-16 is kept among the binary data.
func configIn(object *corev1.ConfigMap) (config.Config, error) {
	files := map[string][]byte{}
	maps.Copy(files, object.BinaryData)
	for key, text := range object.Data {
		files[key] = []byte(text)
	}
	keys, key := slices.Sorted(maps.Keys(files)), usualConfigKey
	if len(keys) == 1 {
		key = keys[0]
	} else if !slices.Contains(keys, key) {
		return config.Config{}, fmt.Errorf("it has no %s, but %v", key, keys)
	}
	return config.Parse(files[key])
}
