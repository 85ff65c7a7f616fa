package tools

const (
	helmVersion       = "4.2.0"
	actionlintVersion = "1.7.12"
)

// The tools that render and check what is shipped.
var (
	// Helm is pinned, since deploy/daemonset.yaml is its output, byte for byte.
	Helm = Tool{
		Name: "helm", Version: helmVersion, Programs: []string{"helm"},
		Sources: []Source{
			OnPath{[]string{"version", "--short"}, `^v4\.2\.`},
			Conda{[]string{"kubernetes-helm=" + helmVersion}},
			GoInstall{Packages: []string{"helm.sh/helm/v4/cmd/helm@v" + helmVersion}},
		},
	}
	// Actionlint checks GitHub Actions workflows.
	Actionlint = Tool{
		Name: "actionlint", Version: actionlintVersion, Programs: []string{"actionlint"},
		Sources: []Source{
			OnPath{versionFlag, `^v?1\.7\.`},
			Conda{[]string{"actionlint=" + actionlintVersion}},
			GoInstall{Packages: []string{"github.com/rhysd/actionlint/cmd/actionlint@v" + actionlintVersion}},
		},
	}
)
