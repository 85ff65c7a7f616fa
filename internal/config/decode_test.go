package config

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// savedForms returns a text as different editors save it.
func savedForms(t *testing.T, text string) map[string]string {
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	forms := map[string]string{
		"BOM":             "\ufeff" + text,
		"CRLF":            windows,
		"CR":              strings.ReplaceAll(text, "\n", "\r"),
		"Latin-1 comment": text + "\n# caf\xe9",
	}
	for name, order := range map[string]unicode.Endianness{
		"UTF-16LE": unicode.LittleEndian, "UTF-16BE": unicode.BigEndian,
	} {
		var err error
		forms[name], err = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
	}
	return forms
}

func TestEverySavedFormMeansTheSame(t *testing.T) {
	for _, text := range []string{everyKey, hyperpilotFile} {
		want := parse(t, text)
		for name, form := range savedForms(t, text) {
			if got := parse(t, form); got.String() != want.String() {
				t.Errorf("%s changes %v", name, got.changesFrom(&want))
			}
		}
	}
}

func TestADroppedNegationIsFoundInEverySavedForm(t *testing.T) {
	for name, form := range savedForms(t, "{mode: enforce,\n promql.query: é, bestEffort.selectors: [! critical]}\n") {
		_, err := Parse([]byte(form))
		if err == nil ||
			!strings.Contains(err.Error(), "line 2: YAML reads a value that starts with !") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAliasesAreNotExpanded(t *testing.T) {
	text := "net_controller:\n  a0: &a0 x\n"
	for level := range 100 {
		text += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", level+1, level)
	}
	_, err := Parse([]byte(text + "slo.namespaces: *a100"))
	if err == nil || !strings.Contains(err.Error(), "line 103: slo.namespaces: expected a list of plain values") {
		t.Errorf("got %v", err)
	}
}
