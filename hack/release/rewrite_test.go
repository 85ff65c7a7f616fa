package release

import (
	"os"
	"strings"
	"testing"
)

// `kubectl apply` prunes nothing, so an object that lost its name would go on acting beside its successor.
func TestTheRewriteKeepsTheNamesOfEarlierReleases(t *testing.T) {
	manifest, err := os.ReadFile("../../deploy/placement.yaml")
	must(t, err)
	for kind, names := range map[string][]string{
		"MutatingAdmissionPolicy":        {"gleaner-placement", "gleaner-placement-quotas"},
		"MutatingAdmissionPolicyBinding": {"gleaner-placement", "gleaner-placement-quotas", "gleaner-placement-ranges"},
	} {
		for _, name := range names {
			if !strings.Contains(string(manifest), "\nkind: "+kind+"\nmetadata:\n  name: "+name+"\n") {
				t.Errorf("deploy/placement.yaml lacks the %s %s", kind, name)
			}
		}
	}
}

func TestTheInitContainerIsAddedOnlyWhereItIsNeededAndCanStart(t *testing.T) {
	const served = "--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"
	const needed = "name: needsInit\n      expression: variables"
	rendered := func(values string, args ...string) string {
		return render(t, "{placement: {enabled: true}, "+values+"}", append(args, served)...)
	}
	for name, c := range map[string]struct {
		manifest, text string
		want           bool
	}{
		"1.36":          {rendered("", "--kube-version=v1.36.4-eks-036c24b"), needed, false},
		"1.37":          {rendered("", "--kube-version=v1.37.0-gke.100"), needed, true},
		"another image": {rendered("image: {repository: example.com/agent, tag: v2}"), "dyn('example.com/agent:v2')", true},
		"a pull secret": {rendered("imagePullSecrets: [{name: a}]"), "'PrivateImage'", true},
		"no secret":     {rendered(""), "'PrivateImage'", false},
		"OpenShift":     {rendered("", openShift), "'OpenShift'", true},
	} {
		if strings.Contains(c.manifest, c.text) != c.want {
			t.Errorf("%s: that the chart has %q is not %v", name, c.text, c.want)
		}
	}
}
