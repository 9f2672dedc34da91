package gateway

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/fault"
	"castellan/internal/gateway/client"
	"castellan/internal/gateway/config"
	"castellan/internal/text"
)

// Resource is something that a server can read: one URI, or a template for many.
type Resource struct {
	Server      string `json:"server"`
	URI         string `json:"uri,omitzero"`
	URITemplate string `json:"uriTemplate,omitzero"`
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	MIMEType    string `json:"mimeType,omitzero"`
}

// Resources is a list of resources, as long as a result may be.
type Resources struct {
	Resources   []Resource        `json:"resources"`
	Templates   []Resource        `json:"templates,omitempty"`
	Unavailable map[string]string `json:"unavailable,omitempty"` // by server, why
	Omitted     int               `json:"omitted,omitzero"`
	Next        string            `json:"next,omitzero"` // the handle of those omitted, one to a line
}

// ListResources asks one server, or else all that are allowed. In the latter case it goes on without those that are slow.
func (g *Gateway) ListResources(ctx context.Context, name string, allowed func(server string) bool) (Resources, error) {
	servers, err := g.named(name)
	if err != nil {
		return Resources{}, err
	}
	limits := g.options.Limits()
	if name == "" {
		limits.Timeout = g.patience
	}
	ctx, cancel := context.WithTimeout(ctx, limits.Timeout)
	defer cancel()
	found, errs := make([][]Resource, len(servers)), make([]error, len(servers))
	var wg sync.WaitGroup
	for i, s := range servers {
		if name != "" || s.State != config.Disabled && s.State != config.Itself && allowed(s.Name) {
			wg.Go(func() { found[i], errs[i] = s.resources(ctx) })
		}
	}
	wg.Wait()

	list, room := Resources{Unavailable: map[string]string{}}, limits.MaxText
	var rest []byte
	for i, s := range servers {
		if errs[i] != nil && name != "" {
			return Resources{}, s.failed(errs[i])
		} else if errs[i] != nil {
			list.Unavailable[s.Name] = Brief(errs[i].Error())
		}
		for _, r := range found[i] {
			line, _ := json.Marshal(r, client.Lenient()) // only strings
			switch room -= len(line) + 1; {
			case room < 0:
				list.Omitted, rest = list.Omitted+1, append(append(rest, line...), '\n')
			case r.URITemplate != "":
				list.Templates = append(list.Templates, r)
			default:
				list.Resources = append(list.Resources, r)
			}
		}
	}
	if rest != nil {
		list.Next = handle(g.handles.keep(string(rest), servers...), 0, len(rest))
	}
	return list, nil
}

// Brief shortens the reason that a server is unavailable, for a reply that is about something else.
func Brief(problem string) string {
	problem, _, _ = strings.Cut(problem, "; its stderr ends")
	return text.Clip(problem, 200)
}

func (s *server) resources(ctx context.Context) (resources []Resource, err error) {
	err = s.use(ctx, func(session *client.Session) error {
		if !session.HasResources() {
			return nil
		}
		items, err := session.List(ctx, "resources/list", "resources")
		if err != nil {
			return err
		}
		// Many servers have no templates, and some say so by silence.
		ctx, cancel := context.WithTimeout(ctx, s.gateway.patience)
		defer cancel()
		templates, _ := session.List(ctx, "resources/templates/list", "resourceTemplates")
		seen := map[Resource]bool{}
		for _, item := range append(items, templates...) {
			var r Resource
			if json.Unmarshal(item, &r, client.Lenient()) == nil && !seen[r] {
				seen[r], r.Server = true, s.Name
				resources = append(resources, r)
			}
		}
		return nil
	})
	return resources, err
}

// IsHandle reports whether a URI is one that the gateway gave out.
func IsHandle(uri string) bool { return strings.HasPrefix(uri, scheme) }

// ReadResource reads a server's resource, or the text behind a handle, for which any server will do.
func (g *Gateway) ReadResource(ctx context.Context, name, uri string) ([]Contents, error) {
	limits := g.options.Limits()
	if IsHandle(uri) {
		page, err := g.handles.read(uri, limits.MaxText)
		return []Contents{page}, err
	}
	if name == "" {
		return nil, fault.Invalid("server: expected the name of the server that has this resource").WithHint("ListMcpResources gives each resource's server.")
	}
	servers, err := g.named(name)
	if err != nil {
		return nil, err
	}
	raw, err := servers[0].request(ctx, limits.Timeout, func(ctx context.Context, session *client.Session, _ func()) (jsontext.Value, error) {
		return session.Read(ctx, uri)
	})
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Code == fault.InvalidArguments {
		f.Code = fault.NotFound // which is how the newest revision says it
	}
	if err != nil {
		return nil, err
	}
	var read struct {
		Contents []Contents `json:"contents"`
	}
	if json.Unmarshal(raw, &read, client.Lenient()) != nil || read.Contents == nil {
		return nil, servers[0].failed(errors.New("its reply holds no resource"))
	}
	servers[0].cutContents(read.Contents, limits.MaxText)
	return read.Contents, nil
}

// cutContents shares room among the contents in order, and keeps all that is cut in one text.
func (s *server) cutContents(contents []Contents, room int) {
	var rest strings.Builder
	ranges := map[int][2]int{}
	for i, c := range contents {
		body := cmp.Or(c.Text, c.Blob)
		if body == nil {
			continue
		}
		shown := boundary(*body, room)
		if shown < len(*body) {
			ranges[i] = [2]int{rest.Len(), rest.Len() + len(*body) - shown}
			rest.WriteString((*body)[shown:])
		}
		*body, room = (*body)[:shown], room-shown
	}
	if len(ranges) > 0 {
		id := s.gateway.handles.keep(rest.String(), s)
		for i, r := range ranges {
			contents[i].Next = handle(id, r[0], r[1])
		}
	}
}
