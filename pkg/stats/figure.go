package stats

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// figure is a field of a struct, as its tags declare it. The package's comment lists them.
type figure struct {
	// index leads to the field, and condition to the one that its "if" tag names.
	index, condition   []int
	unit               unit
	help               string
	measurement, field string
	// family is the help of the whole metric.
	metric, family string
	labels         []label
}

// label has a fixed value, or that of the field at index.
type label struct {
	name, value string
	index       []int
}

// unit says how a type is written. A value is divided by perField for InfluxDB, and rounded to that
// many parts of one. With no perField it is written as it is. perMetric makes it Prometheus's base unit.
type unit struct{ perField, parts, perMetric float64 }

var unitOf = map[reflect.Type]unit{
	reflect.TypeFor[time.Duration]():     {perField: 1e6, parts: 1e3, perMetric: 1e9},
	reflect.TypeFor[units.Percent]():     {perField: 1, parts: 100, perMetric: 100},
	reflect.TypeFor[units.CPUSeconds]():  {perField: 1, parts: 1e4},
	reflect.TypeFor[units.PodSeconds]():  {perField: 1, parts: 1e3},
	reflect.TypeFor[units.ByteSeconds](): {perField: 1, parts: 1},
	reflect.TypeFor[units.Millicores]():  {perMetric: float64(units.Core)},
	reflect.TypeFor[IOPSLimit]():         {perField: 1, parts: 1},
	reflect.TypeFor[Slack]():             {perField: 1, parts: 1e3},
}

// figures are those of a T, and of the structs in it.
type figures[T any] []figure

func declared[T any]() figures[T] { return declaredIn(reflect.TypeFor[T](), nil) }

func declaredIn(owner reflect.Type, at []int) (all []figure) {
	if owner.Kind() == reflect.Pointer {
		owner = owner.Elem()
	}
	if owner.Kind() != reflect.Struct {
		return nil
	}
	indexOf := func(name string) []int {
		field, _ := owner.FieldByName(name)
		return slices.Concat(at, field.Index)
	}
	for field := range owner.Fields() {
		f := figure{index: indexOf(field.Name), unit: unitOf[field.Type], help: field.Tag.Get("help")}
		if f.help == "" {
			if field.IsExported() {
				all = append(all, declaredIn(field.Type, f.index)...)
			}
			continue
		}
		if name := field.Tag.Get("if"); name != "" {
			f.condition = indexOf(name)
		}
		f.measurement, f.field, _ = strings.Cut(field.Tag.Get("influx"), ".")
		parts := strings.FieldsFunc(field.Tag.Get("metric"), func(r rune) bool { return strings.ContainsRune("{=,}", r) })
		if len(parts) > 0 {
			f.metric, f.family = "gleaner_"+parts[0], cmp.Or(field.Tag.Get("family"), f.help)
			if first := slices.IndexFunc(all, func(other figure) bool { return other.metric == f.metric }); first >= 0 {
				f.family = all[first].family
			}
			for pair := range slices.Chunk(parts[1:], 2) {
				l := label{name: pair[0], value: pair[1]}
				if name, isField := strings.CutPrefix(l.value, "."); isField {
					l.index = indexOf(name)
				}
				f.labels = append(f.labels, l)
			}
		}
		all = append(all, f)
	}
	return all
}

// in returns the figure's value, unless it was not measured.
func (f *figure) in(owner reflect.Value) (reflect.Value, bool) {
	value, err := owner.FieldByIndexErr(f.index)
	return value, err == nil && (f.condition == nil || !owner.FieldByIndex(f.condition).IsZero())
}

// number counts true as 1, and so any text, which is then a label's value.
func number(value reflect.Value) float64 {
	switch {
	case value.CanInt():
		return float64(value.Int())
	case value.CanFloat():
		return value.Float()
	case value.Kind() == reflect.Bool && !value.Bool():
		return 0
	}
	return 1
}
