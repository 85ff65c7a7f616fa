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
