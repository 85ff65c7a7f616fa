package release

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gleaner.dev/gleaner/hack/tools"
)

func TestABadReleaseIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	linux := []string{"linux/amd64"}
	for cause, r := range map[string]Release{
		"cannot be a version":       {Version: "feature/x", Repository: "gleaner", Platforms: linux},
		"cannot be an image's name": {Version: "v1.0.0", Repository: "gleaner:v1", Platforms: linux},
		"is not a platform":         {Version: "v1.0.0", Repository: "gleaner", Platforms: []string{"windows/amd64"}},
		"no platform":               {Version: "v1.0.0", Repository: "gleaner"},
	} {
		r.Dir = filepath.Join(t.TempDir(), "dist")
		if err := r.Make(t.Context()); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
		if _, err := os.Stat(r.Dir); err == nil {
			t.Errorf("%s: the folder was made", cause)
		}
	}
}

func TestTheChartAndTheManifestsNameTheReleasesImage(t *testing.T) {
	for version, chartFile := range map[string]string{
		"v1.2.3":                  "gleaner-1.2.3.tgz",
		"v1.2.3-4-g0abc123-dirty": "gleaner-1.2.3-4-g0abc123-dirty.tgz",
		"0123456":                 "gleaner-0.0.0+0123456.tgz",
	} {
		r := Release{
			Root:       "../..",
			Dir:        t.TempDir(),
			Repository: "localhost:5000/ops/gleaner",
			Version:    version,
			Progress:   io.Discard,
		}
		names, err := r.writeDeployment(t.Context(), t.TempDir())
		must(t, err)
		if names[0] != chartFile {
			t.Errorf("%s: the chart is %s, want %s", version, names[0], chartFile)
		}
		for _, name := range names[1:] {
			manifest, err := os.ReadFile(r.path(name))
			must(t, err)
			images := regexp.MustCompile(` image: (.*)`).FindAllStringSubmatch(string(manifest), -1)
			if len(images) == 0 {
				t.Errorf("%s names no image", name)
			}
			for _, image := range images {
				if image[1] != "localhost:5000/ops/gleaner:"+version {
					t.Errorf("%s of %s names %s", name, version, image[1])
				}
			}
		}
	}
}

func TestTheWorkflowPassesActionlint(t *testing.T) {
	actionlint, err := Program(t.Context(), tools.Actionlint)
	must(t, err)
	out, err := exec.CommandContext(t.Context(), actionlint, "../../.github/workflows/ci.yml").CombinedOutput()
	if err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}
