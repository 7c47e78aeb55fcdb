package audit

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/output"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/present"
	"github.com/zqk-governance/kgov/internal/search"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
)

// foundOfEach is how many things of each kind a search shows.
const foundOfEach = 20

// SearchCommand builds "kgov search".
func SearchCommand(s *session.Session) *cobra.Command {
	return spec.New(s, spec.Spec{
		Use: "search WORD...", Short: "Find runs, denials, accounts, roles, keys and policies",
		Long: fmt.Sprintf(`Each word must be a part of what is found, in any letter case: of a command, a
reason, a comment, a file's name or an id. It shows %d things of each kind;
"kgov audit log --search" lists every record. An agent finds only its own records.`, foundOfEach),
		Example: "kgov search denied staging\nkgov search 'not on a friday'\nkgov search uNiVztks",
		Run:     s.WithClient(func(k *kernel.Client, args []string) error { return searchFor(s, k, args) }),
	})
}

func searchFor(s *session.Session, k *kernel.Client, args []string) (err error) {
	words := strings.Join(args, " ")
	if search.Parse(words).Empty() {
		return exit.Usagef("there is no word to search for")
	}
	var result struct {
		kernel.Found
		Records []listedRecord `json:"records"`
		// More is set if there are more of some kind.
		More bool `json:"more,omitzero"`
	}
	result.Found, err = k.Find(s.Ctx, words, foundOfEach+1)
	if err != nil && !errors.Is(err, kernel.ErrRefused) { // an agent is refused all but its records
		return err
	}
	result.Found, result.More = result.First(foundOfEach)
	for record, err := range listRecords(s, k, kernel.LogFilter{Search: words}) {
		if err != nil {
			return err
		}
		if len(result.Records) == foundOfEach {
			result.More = true
			break
		}
		result.Records = append(result.Records, record)
	}
	return s.Emit(result, func() {
		fields := present.Found(result.Found, k.Now())
		s.Out.Fields(fields)
		if len(fields) > 0 && len(result.Records) > 0 {
			s.Out.Sayf("")
		}
		if len(result.Records) > 0 {
			_ = recordListing(nil, words).Print(s.Output, output.Each(result.Records)) // a slice yields no error
		} else if len(fields) == 0 {
			s.Err.Sayf("nothing has all of %s", text.Quote(words))
		}
		if result.More {
			s.Err.Sayf("there are more: add a word, or list every record with `kgov audit log --search WORDS`")
		}
	})
}

// listRecords shows that a long search is alive, for as long as it has nothing to print.
func listRecords(s *session.Session, k *kernel.Client, filter kernel.LogFilter) iter.Seq2[listedRecord, error] {
	return func(yield func(listedRecord, error) bool) {
		var report kernel.Progress
		var newest uint64
		stop := func() {}
		defer func() { stop() }()
		for page, err := range k.LogPages(s.Ctx, filter) {
			newest = max(newest, page.Before)
			if len(page.Items) == 0 && err == nil {
				if report == nil {
					report, stop = s.Progress("still looking")
				}
				report(newest-page.Before, newest)
				continue
			}
			stop()
			report, stop = nil, func() {}
			if err != nil {
				yield(listedRecord{}, err)
				return
			}
			for _, entry := range page.Items {
				if !yield(listedRecord{entry, present.Summary(entry)}, nil) {
					return
				}
			}
		}
	}
}
