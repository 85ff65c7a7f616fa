package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/agext/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// mostTypos is the most edits by which a name is taken for a misspelling of another.
const mostTypos = 2

const unlessYetToCome = "correct or remove it, unless it is meant for something that does not exist yet"

// Rules finds the entries of a config that match nothing in the cluster now. It passes over the defaults.
func Rules(ctx context.Context, api *kube.Reader, c *config.Config) ([]Mistake, error) {
	found, err := unmatchedNames(ctx, api, c)
	if err != nil {
		return found, err
	}
	selectors, err := unmatchedSelectors(ctx, api, c.Rules)
	return append(found, selectors...), err
}

func unmatchedNames(ctx context.Context, api *kube.Reader, c *config.Config) (found []Mistake, err error) {
	const namespaces, classes = "/api/v1/namespaces", "/apis/scheduling.k8s.io/v1/priorityclasses"
	excluded := without(c.Rules.ExcludeNamespaces, config.Default().Rules.ExcludeNamespaces)
	existing := map[string][]string{}
	for _, rule := range []struct {
		key, what, path string
		patterns        []string
	}{
		{"bestEffort.namespaces", "namespace", namespaces, c.Rules.Namespaces},
		{"bestEffort.excludeNamespaces", "namespace", namespaces, excluded},
		{"slo.namespaces", "namespace", namespaces, c.SLO.Namespaces},
		{"eviction.namespaces", "namespace", namespaces, c.Cluster.Eviction.Namespaces},
		{"bestEffort.priorityClasses", "priority class", classes, c.Rules.PriorityClasses},
	} {
		if len(rule.patterns) > 0 && existing[rule.path] == nil {
			existing[rule.path], err = names(ctx, api, rule.path)
			if err != nil {
				return found, err
			}
		}
		for _, pattern := range rule.patterns {
			matches := func(name string) bool { return podtracker.MatchNamespace([]string{pattern}, name) }
			if !slices.ContainsFunc(existing[rule.path], matches) {
				detail := fmt.Sprintf("%s: %q matches no %s", rule.key, pattern, rule.what)
				found = append(found, Mistake{Detail: detail, Fix: suggest(pattern, existing[rule.path])})
			}
		}
	}
	return found, nil
}

func unmatchedSelectors(ctx context.Context, api *kube.Reader, rules podtracker.Rules) (found []Mistake, err error) {
	excluded := without(texts(rules.ExcludeSelectors), texts(config.Default().Rules.ExcludeSelectors))
	for _, rule := range []struct {
		key       string
		selectors []string
	}{
		{"bestEffort.selectors", texts(rules.Selectors)},
		{"bestEffort.excludeSelectors", excluded},
	} {
		for _, selector := range rule.selectors {
			matched, err := kube.Any(ctx, api, "/api/v1/pods", selector)
			if err != nil {
				return found, fmt.Errorf("list pods: %w", err)
			}
			if !matched {
				detail := fmt.Sprintf("%s: %q matches no pod", rule.key, excerpt.Of(selector))
				found = append(found, Mistake{Detail: detail, Fix: unlessYetToCome})
			}
		}
	}
	return found, nil
}

func names(ctx context.Context, api *kube.Reader, path string) (all []string, err error) {
	err = kube.Each(ctx, api, path, metav1.ListOptions{}, func(object struct{ Metadata struct{ Name string } }) bool {
		all = append(all, object.Metadata.Name)
		return true
	})
	return all, err
}

func suggest(pattern string, existing []string) string {
	fix := unlessYetToCome
	least := mostTypos + 1
	for _, name := range existing {
		if distance := levenshtein.Distance(pattern, name, nil); distance < least {
			fix = "write " + name + ", if that is meant"
			least = distance
		}
	}
	return fix
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(one string) bool { return slices.Contains(some, one) })
}

func texts(selectors []labels.Selector) (all []string) {
	for _, selector := range selectors {
		all = append(all, selector.String())
	}
	return all
}
