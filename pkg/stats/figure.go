package stats

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// schema is what the tags of a struct, and of the structs in it, declare. The package's comment lists the tags.
type schema struct {
	figures []figure
	lists   []list
}

// figure is one field.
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

// list is a slice whose items each have figures of their own.
type list struct {
	index []int
	item  *schema
	// tag tells the items' points apart.
	tag label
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
	reflect.TypeFor[units.IOPSLimit]():   {perField: 1, parts: 1},
	reflect.TypeFor[Slack]():             {perField: 1, parts: 1e3},
}

// schemas holds the schema of each type that has been written.
var schemas sync.Map

// declaredBy returns the struct that a pointer points to, and its schema.
func declaredBy(pointer any) (reflect.Value, *schema) {
	owner := reflect.ValueOf(pointer).Elem()
	return owner, schemaOf(owner.Type())
}

func schemaOf(owner reflect.Type) *schema {
	if known, found := schemas.Load(owner); found {
		return known.(*schema)
	}
	s := new(schema)
	s.read(place{owner: owner})
	schemas.Store(owner, s)
	return s
}

// place is a struct, and the way to it from the outermost one.
type place struct {
	owner reflect.Type
	index []int
}

func (p place) indexOf(name string) []int {
	field, _ := p.owner.FieldByName(name)
	return slices.Concat(p.index, field.Index)
}

// label reads a value such as "BE", or ".Name" for that of a field.
func (p place) label(name, value string) label {
	l := label{name: name, value: value}
	if field, isField := strings.CutPrefix(value, "."); isField {
		l.index = p.indexOf(field)
	}
	return l
}

func (s *schema) read(at place) {
	if at.owner.Kind() == reflect.Pointer {
		at.owner = at.owner.Elem()
	}
	if at.owner.Kind() != reflect.Struct {
		return
	}
	for field := range at.owner.Fields() {
		index := at.indexOf(field.Name)
		tag, value, isList := strings.Cut(field.Tag.Get("each"), "=")
		switch {
		case isList:
			item := field.Type.Elem()
			s.lists = append(s.lists, list{index, schemaOf(item), place{owner: item}.label(tag, value)})
		case field.Tag.Get("help") != "":
			s.addFigure(at, field)
		case field.IsExported() && field.Type != reflect.TypeFor[*CPUFigures](): // Those are written from the record.
			s.read(place{field.Type, index})
		}
	}
}

func (s *schema) addFigure(at place, field reflect.StructField) {
	f := figure{index: at.indexOf(field.Name), unit: unitOf[field.Type], help: field.Tag.Get("help")}
	if name := field.Tag.Get("if"); name != "" {
		f.condition = at.indexOf(name)
	}
	f.measurement, f.field, _ = strings.Cut(field.Tag.Get("influx"), ".")

	words := strings.FieldsFunc(field.Tag.Get("metric"), func(r rune) bool { return strings.ContainsRune("{=,}", r) })
	if len(words) > 0 {
		f.metric = "gleaner_" + words[0]
		f.family = cmp.Or(s.familyOf(f.metric), field.Tag.Get("family"), f.help)
		for pair := range slices.Chunk(words[1:], 2) {
			f.labels = append(f.labels, at.label(pair[0], pair[1]))
		}
	}
	s.figures = append(s.figures, f)
}

// familyOf returns the help that an earlier figure has given a metric.
func (s *schema) familyOf(metric string) string {
	for _, f := range s.figures {
		if f.metric == metric {
			return f.family
		}
	}
	return ""
}

// in returns the figure's value, unless it was not measured.
func (f *figure) in(owner reflect.Value) (reflect.Value, bool) {
	value, err := owner.FieldByIndexErr(f.index)
	return value, err == nil && (f.condition == nil || !owner.FieldByIndex(f.condition).IsZero())
}

func (l label) in(owner reflect.Value) string {
	if l.index == nil {
		return l.value
	}
	return owner.FieldByIndex(l.index).String()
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
