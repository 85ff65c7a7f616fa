package stats

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// declaration is a figure with the field that declares it.
type declaration struct {
	figure
	of reflect.StructField
}

func declarationsOf(owner reflect.Type) (all []declaration) {
	declared := schemaOf(owner)
	for _, f := range declared.figures {
		all = append(all, declaration{f, owner.FieldByIndex(f.index)})
	}
	for _, l := range declared.lists {
		all = append(all, declarationsOf(owner.FieldByIndex(l.index).Type.Elem())...)
	}
	return all
}

// CheckDeclarations holds the tags of this package and of the parts to their rules, and the reference to the tags.
// There, each table follows a comment that names its measurement, or "metrics".
func CheckDeclarations(t *testing.T, ofParts []any) {
	own := []any{
		new(ownState), new(Record), new(Report), new(Usage), new(topPod), new(NamespaceUse), new(App),
	}
	var all []declaration
	for _, pointer := range slices.Concat(own, ofParts) {
		all = append(all, declarationsOf(reflect.TypeOf(pointer).Elem())...)
	}
	for _, d := range all {
		if !d.sound() {
			t.Errorf("%s `%s`", d.of.Name, d.of.Tag)
		}
	}

	const path = "../../docs/reference/stats.md"
	tables := fieldTables(all)
	tables["metrics"] = metricsTable(all)
	page, err := os.ReadFile(path)
	must(t, err)
	for name, table := range tables {
		mark := "<!-- generated: " + name + " -->\n\n"
		place := regexp.MustCompile(mark + `(\|.*\n)*`)
		if !place.Match(page) {
			t.Errorf("%s lacks %q", path, mark)
		}
		page = place.ReplaceAllLiteral(page, []byte(mark+table))
	}
	wantGolden(t, path, string(page))
}

// A mistyped name would lead to the struct around it, and a type without a unit would be cut to an integer.
func (d declaration) sound() bool {
	isWritten := d.field != "" || d.metric != ""
	conditionExists := d.of.Tag.Get("if") == "" || len(d.condition) == len(d.index)
	keepsFraction := d.of.Type.Kind() != reflect.Float64 || d.unit.perField > 0
	labelMissing := slices.ContainsFunc(d.labels, func(l label) bool {
		return strings.HasPrefix(l.value, ".") && len(l.index) != len(d.index)
	})
	return isWritten && conditionExists && keepsFraction && !labelMissing
}

func (d declaration) kind() string {
	switch {
	case d.of.Type.Kind() == reflect.String:
		return "string"
	case d.unit.perField == 0:
		return "integer"
	}
	return "float"
}

func fieldTables(all []declaration) map[string]string {
	const header = "| Field | Type | Meaning |\n| --- | --- | --- |\n"
	tables := map[string]string{}
	for _, d := range all {
		if d.field != "" {
			row := fmt.Sprintf("| `%s` | %s | %s |\n", d.field, d.kind(), d.help)
			tables[d.measurement] = cmp.Or(tables[d.measurement], header) + row
		}
	}
	return tables
}

func metricsTable(all []declaration) string {
	families := map[string][]declaration{}
	for _, d := range all {
		if d.metric != "" {
			families[d.metric] = append(families[d.metric], d)
		}
	}
	table := "| Metric | Labels | Meaning |\n| --- | --- | --- |\n"
	for _, name := range slices.Sorted(maps.Keys(families)) {
		family := families[name]
		table += fmt.Sprintf("| `%s` | %s | %s |\n", name, describeLabels(family), family[0].family)
	}
	return table
}

// describeLabels lists the values of each label that has fixed ones.
func describeLabels(family []declaration) string {
	var labels []string
	for i, l := range family[0].labels {
		var values []string
		for _, d := range family {
			if value := d.labels[i].value; l.index == nil && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		text := "`" + l.name + "`"
		if values != nil {
			text += " (" + strings.Join(values, ", ") + ")"
		}
		labels = append(labels, text)
	}
	return strings.Join(labels, ", ")
}
