package podtracker

import "unique"

// labelList holds a pod's labels in 16 bytes each, since the pods of a node share most of the text.
type labelList []label

type label struct{ key, value unique.Handle[string] }

func newLabelList(set map[string]string) labelList {
	list := make(labelList, 0, len(set))
	for key, value := range set {
		list = append(list, label{unique.Make(key), unique.Make(value)})
	}
	return list
}

func (l labelList) Lookup(key string) (string, bool) {
	for _, label := range l {
		if label.key.Value() == key {
			return label.value.Value(), true
		}
	}
	return "", false
}

func (l labelList) Has(key string) bool {
	_, has := l.Lookup(key)
	return has
}

func (l labelList) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
