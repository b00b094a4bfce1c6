package gotemplate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// The functions that meter adds to a template.
const (
	stepFunction  = "_step"
	printFunction = "_print"
)

// callSteps is the charge for calling a template. It keeps recursion, and so the stack, small.
const callSteps = 100

// growing are those of Go's own functions that return more than they are given.
var growing = template.FuncMap{
	"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
	"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
}

var harmless = []string{"and", "call", "eq", "ge", "gt", "index", "le", "len", "lt", "ne", "not", "or", "slice"}

// meter rewrites a template so that it counts its own work, since the library cannot stop a
// run from outside. It also checks the functions that the template calls.
type meter struct {
	text          string
	offered, used template.FuncMap
	depth         int
	err           error
}

// loop makes a list that may run many times pay for its nodes each time.
func (m *meter) loop(list *parse.ListNode, steps int) {
	steps += m.walk(list)
	count := &parse.NumberNode{NodeType: parse.NodeNumber, Pos: list.Pos, IsInt: true, Int64: int64(steps), Text: strconv.Itoa(steps)}
	pipe := &parse.PipeNode{NodeType: parse.NodePipe, Pos: list.Pos, Cmds: []*parse.CommandNode{command(stepFunction, list.Pos, count)}}
	list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(&parse.ActionNode{NodeType: parse.NodeAction, Pos: list.Pos, Pipe: pipe}))
}

func command(function string, at parse.Pos, args ...parse.Node) *parse.CommandNode {
	name := parse.NewIdentifier(function).SetPos(at)
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: at, Args: append([]parse.Node{name}, args...)}
}

// walk returns the steps that one pass over a node may take.
func (m *meter) walk(node parse.Node) int {
	m.depth++
	defer func() { m.depth-- }()
	if m.depth > 4*yamldoc.MaxDepth {
		m.fail(node, "the template's nesting is deeper than the limit")
		return 0
	}
	switch n := node.(type) {
	case *parse.ListNode:
		return walkAll(m, n.Nodes)
	case *parse.PipeNode:
		return walkAll(m, n.Cmds)
	case *parse.CommandNode:
		return walkAll(m, n.Args)
	case *parse.ChainNode:
		return 1 + m.walk(n.Node)
	case *parse.ActionNode:
		return m.action(n)
	case *parse.IfNode:
		return m.walk(n.List) + m.branch(&n.BranchNode)
	case *parse.WithNode:
		return m.walk(n.List) + m.branch(&n.BranchNode)
	case *parse.RangeNode:
		m.loop(n.List, 2)
		return m.branch(&n.BranchNode)
	case *parse.TemplateNode:
		if n.Pipe != nil {
			return 1 + m.walk(n.Pipe)
		}
	case *parse.IdentifierNode:
		m.function(n)
	}
	return 1
}

func walkAll[N parse.Node](m *meter, nodes []N) int {
	steps := 0
	for _, n := range nodes {
		steps += m.walk(n)
	}
	return steps
}

func (m *meter) action(n *parse.ActionNode) int {
	steps := m.walk(n.Pipe)
	if len(n.Pipe.Decl) == 0 {
		n.Pipe.Cmds = append(n.Pipe.Cmds, command(printFunction, n.Pos))
	}
	return steps + 1
}

func (m *meter) branch(n *parse.BranchNode) int {
	if n.ElseList == nil {
		return m.walk(n.Pipe)
	}
	return m.walk(n.Pipe) + m.walk(n.ElseList)
}

func (m *meter) function(n *parse.IdentifierNode) {
	switch {
	case m.offered[n.Ident] != nil:
		m.used[n.Ident] = m.offered[n.Ident]
	case growing[n.Ident] != nil:
		m.used[n.Ident] = growing[n.Ident]
	case !slices.Contains(harmless, n.Ident):
		m.fail(n, "the function "+yamldoc.Quote(n.Ident)+" is not available: "+
			"it is unknown, or it reads the environment, files, the network, the clock or random numbers")
	}
}

func (m *meter) fail(at parse.Node, cause string) {
	if m.err == nil {
		m.err = &Error{Line: 1 + strings.Count(m.text[:at.Position()], "\n"), Cause: cause}
	}
}
