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

func kindOf[T any](f figure) string {
	switch {
	case reflect.TypeFor[T]().FieldByIndex(f.index).Type.Kind() == reflect.String:
		return "string"
	case f.unit.perField == 0:
		return "integer"
	}
	return "float"
}

func (all figures[T]) addFields(tables map[string]string) {
	for _, f := range all {
		if f.field != "" {
			tables[f.measurement] = cmp.Or(tables[f.measurement], "| Field | Type | Meaning |\n| --- | --- | --- |\n") +
				fmt.Sprintf("| `%s` | %s | %s |\n", f.field, kindOf[T](f), f.help)
		}
	}
}

func metricsTable(all []figure) string {
	rows, fixed, values := map[string]string{}, map[string][]string{}, map[string][]string{}
	for _, f := range all {
		if f.metric != "" && rows[f.metric] == "" {
			rows[f.metric] = f.family
		}
		for i, l := range f.labels {
			switch {
			case l.index != nil && strings.Contains(rows[f.metric], "`"+l.name+"`"):
			case l.index != nil && i == 0:
				rows[f.metric] += " By `" + l.name + "`"
			case l.index != nil:
				rows[f.metric] += ", `" + l.name + "`"
			case !slices.Contains(fixed[f.metric], l.name):
				fixed[f.metric] = append(fixed[f.metric], l.name)
				fallthrough
			default:
				if key := f.metric + l.name; !slices.Contains(values[key], l.value) {
					values[key] = append(values[key], l.value)
				}
			}
		}
	}
	table := "| Metric | Meaning |\n| --- | --- |\n"
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		for i, label := range fixed[name] {
			if i > 0 || strings.Contains(rows[name], " By `") {
				rows[name] += ";"
			}
			rows[name] += " `" + label + "`: `" + strings.Join(values[name+label], "`, `") + "`"
		}
		table += fmt.Sprintf("| `%s` | %s |\n", name, rows[name])
	}
	return table
}

// Each table follows a comment that names its measurement, or "metrics".
func TestTheDocsTablesFollowTheDeclarations(t *testing.T) {
	const path = "../../docs/stats.md"
	tables := map[string]string{"metrics": metricsTable(slices.Concat[[]figure](ownFigures, recordFigures, diskFigures, topPodFigures, namespaceFigures, appFigures))}
	recordFigures.addFields(tables)
	usageFigures.addFields(tables)
	namespaceFigures.addFields(tables)
	appFigures.addFields(tables)
	diskFigures.addFields(tables)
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
func TestEveryDeclarationIsSound(t *testing.T) {
	for owner, all := range map[reflect.Type][]figure{
		reflect.TypeFor[Record](): recordFigures, reflect.TypeFor[Usage](): usageFigures, reflect.TypeFor[topPod](): topPodFigures,
		reflect.TypeFor[NamespaceUse](): namespaceFigures, reflect.TypeFor[App](): appFigures, reflect.TypeFor[DiskDevice](): diskFigures,
	} {
		for _, f := range all {
			field := owner.FieldByIndex(f.index)
			sound := (f.field != "" || f.metric != "") && (field.Tag.Get("if") == "" || len(f.condition) == len(f.index)) &&
				(field.Type.Kind() != reflect.Float64 || f.unit.perField > 0)
			for _, l := range f.labels {
				sound = sound && (!strings.HasPrefix(l.value, ".") || len(l.index) == len(f.index))
			}
			if !sound {
				t.Errorf("%s `%s`", field.Name, field.Tag)
			}
		}
	}
}
