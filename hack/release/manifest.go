package release

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gleaner.dev/gleaner/hack/tools"
)

const manifestHeader = `# Gleaner, all in one, for Kubernetes 1.30 or later: kubectl apply -f daemonset.yaml
# Deleting it releases every pod. docs/install.md explains the parts.
# Generated from deploy/chart by "make manifest".
`

// ToBetaPolicy is a script for sed that changes placement.yaml's MutatingAdmissionPolicies, and their bindings,
// from v1 to v1beta1.
const ToBetaPolicy = `/^apiVersion/{N;s/\nkind: Mutating/beta1&/;}`

const placementHeader = `# Gleaner with placement, in place of daemonset.yaml: kubectl apply -f placement.yaml
# It is for Kubernetes 1.36 or later. On 1.34 and 1.35, with MutatingAdmissionPolicy switched on:
#   sed '` + ToBetaPolicy + `' placement.yaml | kubectl apply -f -
# docs/placement.md explains it. Generated from deploy/chart by "make manifest".
`

// newestKubernetes has the chart render the rewrite as 1.37 needs it, which older releases take too.
const newestKubernetes = "--kube-version=1.37.0"

// manifests holds, by the file's name, its header and the chart's values for it.
var manifests = map[string]struct {
	header string
	args   []string
}{
	"daemonset.yaml": {header: manifestHeader},
	"placement.yaml": {placementHeader, []string{
		"--set=placement.enabled=true", newestKubernetes,
		"--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy",
	}},
}

// applyOrder is the order of the manifest. Helm's own would grant the permission to write nodes
// before the policy that confines it. kubectl deletes in this order too: the agents clean their Nodes
// when the Namespace goes, and need the account and its ClusterRole for that, so those come late.
var applyOrder = []string{
	"Namespace", "PriorityClass", "ResourceQuota", "NetworkPolicy",
	"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	"ConfigMap", "Role", "RoleBinding", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "DaemonSet",
	"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding",
}

var (
	documentStart = regexp.MustCompile(`(?m)^---\n# Source: .*\n`)
	kindLine      = regexp.MustCompile(`(?m)^kind: (\w+)$`)
)

// Program returns the path of a tool's first program, and installs the tool if it must.
func Program(ctx context.Context, tool tools.Tool) (string, error) {
	cache, err := tools.OpenCache(os.Stderr)
	if err != nil {
		return "", err
	}
	installed, err := cache.Install(ctx, tool)
	return installed.Path(tool.Programs[0]), err
}

// Helm runs helm and returns its standard output.
func Helm(ctx context.Context, args ...string) (string, error) {
	helm, err := Program(ctx, tools.Helm)
	if err != nil {
		return "", err
	}
	return output(exec.CommandContext(ctx, helm, args...))
}

// WriteManifests renders a chart, which is a folder or an archive, into a folder. It returns the files' names.
func WriteManifests(ctx context.Context, chart, dir string) ([]string, error) {
	names := slices.Sorted(maps.Keys(manifests))
	for _, name := range names {
		text, err := manifest(ctx, chart, manifests[name].args)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(manifests[name].header+text), 0o644)
		}
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

// manifest renders a chart as one file for kubectl.
func manifest(ctx context.Context, chart string, args []string) (string, error) {
	command := []string{"template", "gleaner", chart, "--namespace=gleaner", "--set=createNamespace=true"}
	rendered, err := Helm(ctx, append(command, args...)...)
	if err != nil {
		return "", err
	}
	byPlace := make([][]string, len(applyOrder))
	for _, document := range documentStart.Split(rendered, -1) {
		kind := kindLine.FindStringSubmatch(document)
		if kind == nil {
			continue
		}
		place := slices.Index(applyOrder, kind[1])
		if place < 0 {
			return "", fmt.Errorf("the chart renders a %s: give that kind a place in applyOrder", kind[1])
		}
		byPlace[place] = append(byPlace[place], strings.TrimSpace(document)+"\n")
	}
	return strings.Join(slices.Concat(byPlace...), "---\n"), nil
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, &stderr)
	}
	return string(out), nil
}
