package monitoring

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"gleaner.dev/gleaner/hack/tools"
)

const (
	rules = "../../deploy/monitoring/alerts.yaml"
	cases = "testdata/alerts_test.yaml"
)

func TestAlertRules(t *testing.T) {
	installed := install(t, tools.Prometheus)
	for _, args := range [][]string{{"check", "rules", "--lint-fatal", rules}, {"test", "rules", cases}} {
		if out, err := exec.CommandContext(t.Context(), installed.Path("promtool"), args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
		}
	}
}

func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(read(rules), -1)
	if len(alerts) == 0 {
		t.Fatal("no alert was found")
	}
	tested, documented := read(cases), read("../../docs/dashboards.md")
	for _, alert := range alerts {
		if name := alert[1]; !strings.Contains(tested, `alertname="`+name+`"`) ||
			!strings.Contains(documented, "`"+name+"`") {
			t.Errorf("%s needs a case in %s, and a row in docs/dashboards.md", name, cases)
		}
	}
}
