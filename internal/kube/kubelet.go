package kube

// KubeletVersion returns what the Node last reported, or "" if it is gone. Call Watch first.
func (n *Node) KubeletVersion() string {
	if object := n.Object(); object != nil {
		return object.Status.NodeInfo.KubeletVersion
	}
	return ""
}
