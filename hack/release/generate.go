package release

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gleaner.dev/gleaner/internal/config"
)

// Generate writes every file below a repository's root that follows from the config keys or from the chart.
func Generate(ctx context.Context, root string) error {
	chart, reference := filepath.Join(root, "deploy/chart"), filepath.Join(root, "docs/reference")
	defaults := config.Default()
	err := rewrite(filepath.Join(chart, schemaFile), func(old string) (string, error) {
		return withConfig(old, defaults.KeysWithRetired())
	})
	if err != nil {
		return err
	}
	values, err := valuesPage(chart)
	if err != nil {
		return err
	}
	if _, err := WriteManifests(ctx, chart, filepath.Join(root, "deploy")); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(reference, "config.md"), []byte(configPage(defaults.Keys())), 0o644),
		os.WriteFile(filepath.Join(reference, "helm.md"), []byte(values), 0o644),
		rewrite(filepath.Join(root, "deploy/restore.yaml"), func(old string) (string, error) {
			return withChartsPolicy(ctx, old, chart)
		}),
	)
}

// rewrite updates a file of which only a part is generated.
func rewrite(path string, update func(old string) (string, error)) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, err := update(string(old))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

// withChartsPolicy confines the account of restore.yaml as the chart confines the agent's.
func withChartsPolicy(ctx context.Context, restore, chart string) (string, error) {
	const name, separator, spec = "gleaner-restore", "---\n", "\nspec:\n"
	rendered, err := Helm(ctx, "template", "gleaner", chart, "--namespace="+name,
		"--show-only=templates/admission-policy.yaml")
	if err != nil {
		return "", err
	}
	rename := strings.NewReplacer(name+":gleaner'", name+":"+name+"'", "policyName: gleaner", "policyName: "+name)
	documents := strings.Split(restore, separator)
	for _, source := range documentStart.Split(rendered, -1)[1:] {
		kind := kindLine.FindString(source)
		i := slices.IndexFunc(documents, func(document string) bool { return kindLine.FindString(document) == kind })
		if i < 0 {
			return "", fmt.Errorf("no object has %q: add one, with its name", kind)
		}
		head, _, _ := strings.Cut(documents[i], spec)
		_, body, _ := strings.Cut(source, spec)
		documents[i] = head + spec + rename.Replace(strings.TrimRight(body, "\n")) + "\n"
	}
	return strings.Join(documents, separator), nil
}
