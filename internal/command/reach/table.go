package reach

import "sync"

// A row says what a program, or a subcommand, does with its arguments. A program
// with no row, and an option that its row leaves out, reach the workspace and have unknown
// effects. So list only what the manual shows to be harmless: a wrong row is a wrong "allow".
type row struct {
	// name is "rm" or "git push", or several split by |.
	name string
	// options are split by spaces:
	//
	//	-abc, --all   flags
	//	-n=, --file=read, --arg=text,read   options with values, by their roles (see apply)
	//	--color?      an option with a text value only if one is attached
	//	-r!tree       an option that sets a mark
	//
	// The marks "wide" (reaches the workspace), "discards", "private", "outside", "network",
	// "unknown", "secret" (takes a password as input), "first" (stands for the first operand),
	// "last" (no option follows), "here" (reads "." if given no file) and "edits" (writes what
	// it reads) work in any row. Others are for rules.
	options string
	// risky are the options that make the effects unknown, in a row that takes any other.
	risky string
	// operands are their roles in order. One may end in "...", for any number.
	operands string
	effects  effects
	// loads says why the program reaches the workspace whatever its arguments.
	loads string
	// first are the names or globs of files in its folder that it loads first.
	first string
	// obeys are variables that could make it use other files, as a list for among.
	obeys  string
	traits traits
	// rule does what the columns cannot say. A subcommand with none has its program's.
	rule func(*call)
}

type traits uint16

const (
	// anyArguments are not read as options: they are harmless, or left to the rule.
	anyArguments traits = 1 << iota
	// anyOption is for a program that reaches the workspace with any.
	anyOption
	// tame is for one whose other options widen the reach, and have no effects of their own.
	tame
	runsScripts       // what is not a subcommand names a script or a tool
	optionsFirst      // none follow an operand
	optionsAroundHost // none follow the second operand
	subcommands       // the first operand names another row
	passesOptions     // its subcommands take its options too
	readsHere         // with no file, it reads "."
	takesInput        // it reads its input whatever its arguments
	client            // it has settings of its own, and may start helpers
	builtIn           // shells have their own, so no file is started
)

func (r row) has(t traits) bool { return r.traits&t != 0 }

// tableParts are each built when a search first gets that far, so nothing is built when kgov starts.
var tableParts [8]struct {
	once sync.Once
	rows []row
}

// table yields every row.
func table(yield func(*row) bool) {
	builders := [len(tableParts)]func() []row{utilityRows, wrapperRows, networkRows, kubectlRows, gitRows, loaderRows, viewerRows, toolRows}
	for i := range tableParts {
		part := &tableParts[i]
		part.once.Do(func() { part.rows = builders[i]() })
		for j := range part.rows {
			if !yield(&part.rows[j]) {
				return
			}
		}
	}
}

func utilityRows() []row {
	const help = " --help --version"
	return []row{
		{name: "echo|true|false|pwd", traits: anyArguments | builtIn},
		{name: "kill", traits: anyArguments | builtIn, rule: kill},
		{name: "seq|nproc", traits: anyArguments, rule: printsNumber},
		{name: "sleep|uname|whoami|id|basename|dirname|yes|expr|tty|arch", traits: anyArguments},
		{name: "printenv", traits: anyArguments, effects: private},
		{name: "printf", traits: anyArguments | builtIn, rule: printf},
		{name: "test|[", traits: anyArguments | builtIn, rule: test},
		{name: "zqk", traits: anyArguments, effects: reads | writes},
		{name: "which", options: "-as", operands: "rule...", rule: which},
		{name: "hostname", options: "-sfiI"},
		{name: "date", options: "-uR -I? -d= -r=read --utc --date= --iso-8601? --rfc-3339=" + help, operands: "text", rule: printsNumber},
		{name: "mktemp", options: "-dqt --directory", operands: "rule", effects: writes, obeys: "TMPDIR", rule: makesTemporary},
		{name: "df", options: "-ahHiklPT", operands: "text...", effects: reads, traits: tame, rule: df},

		{name: "cat", options: "-AbeEnstTuv --number" + help, operands: "read...", traits: tame},
		{name: "tac", operands: "read...", obeys: "TMPDIR", traits: tame},
		{name: "head", options: "-qvz0123456789 -nc= --lines= --bytes= --quiet" + help, operands: "read...", traits: tame, rule: passesLines},
		{name: "tail", options: "-qvzfF0123456789 -nc= --lines= --bytes= --quiet --follow?" + help, operands: "read...", traits: tame, rule: passesLines},
		{name: "wc", options: "-cmlLw --bytes --chars --lines --words" + help, operands: "read...", traits: tame, rule: countsInput, risky: "--files0-from"},
		{name: "nl", options: "-p -bdfhilnsvw=", operands: "read...", traits: tame},
		{name: "cut", options: "-nsz -bcdf= --delimiter= --fields= --characters= --complement", operands: "read...", traits: tame},
		{name: "paste", options: "-sz -d=", operands: "read...", traits: tame},
		{name: "comm", options: "-123z", operands: "read...", traits: tame},
		{name: "rev", operands: "read..."},
		{name: "od", options: "-abcdfilosxv -AjNt=", operands: "read...", traits: tame},
		{name: "tr", options: "-cCdst", operands: "text...", traits: takesInput | optionsFirst},
		{name: "sort", options: "-bdfgiMhnRrVcCmsuz -kt= -o=write --unique --reverse --numeric-sort --key= --output=write" + help, operands: "read...", obeys: "TMPDIR", traits: tame, rule: passesLines, risky: "--compress-program --files0-from --temporary-directory -T"},
		{name: "uniq", options: "-cdDiuz -fsw= --count", operands: "read output", rule: passesLines},
		{name: "base64", options: "-d -w= --decode --wrap=", operands: "read"},
		{name: "sha256sum|sha512sum|sha1sum|md5sum", options: "-btz --tag -c!wide --check!wide --quiet --status", operands: "read...", traits: tame},
		{name: "cmp", options: "-bls -n= --quiet --silent", operands: "read read", traits: tame | takesInput},
		{name: "diff", options: "-qscuyprNiwbBa -UCx= --brief --recursive --unified? --color? --exclude=", operands: "read...", traits: tame},
		{name: "grep|egrep|fgrep", operands: "text read...", obeys: "GREP_OPTIONS", traits: tame, rule: search, options: "-EFGPiwxzsvbnHhoqaIcTZU0123456789 -lL!names -rR!here -mABC= -e=!first -f=read!first " +
			"--recursive!here --regexp=!first --file=read!first --include= --exclude= --exclude-dir= --color? --colour? --ignore-case --invert-match " +
			"--line-number --count --quiet --only-matching --fixed-strings --extended-regexp --files-with-matches!names --line-buffered --max-count=" + help},
		{name: "sed", options: "-nErsuz -i?!edits -e=sed!first --quiet --regexp-extended --in-place!edits --expression=sed!first" + help, operands: "sed read...", rule: sedInPlace},
		{name: "awk", options: "-Fv=", operands: "awk read...", traits: optionsFirst | takesInput, obeys: "AWK* GAWK*", rule: awk},
		{name: "jq", operands: "jq read...", obeys: "HOME JQ_LIBRARY_PATH", options: "-rjacnesSRCM --raw-output --compact-output --null-input --exit-status --slurp --sort-keys --tab " +
			"--indent= --arg=text,text --argjson=text,text --slurpfile=text,read --rawfile=text,read", traits: tame, risky: "--from-file -f"},
		{name: "ls", options: "-aAbBcCdfFghiklmnopqQrRsStuUvxX1 --all --almost-all --color? --human-readable --recursive --group-directories-first" + help, operands: "read...", traits: tame | readsHere, rule: listsNames},
		{name: "du", options: "-abchkmsx -d= --max-depth= --summarize --human-readable", operands: "read...", traits: tame | readsHere},
		{name: "stat", options: "-L -c= --format= --printf=", operands: "read...", traits: tame},
		{name: "readlink|realpath", options: "-femnqs", operands: "read...", traits: tame},
		{name: "find", traits: anyArguments, rule: find},

		{name: "tee", options: "-aip --append", operands: "write...", traits: takesInput, rule: tee},
		{name: "touch", options: "-acm -dt= -r=read", operands: "write..."},
		{name: "truncate", options: "-c -s= --size=", operands: "emptied..."},
		{name: "mkdir", options: "-pv -m= --parents --verbose --mode=", operands: "folder..."},
		{name: "rmdir", options: "-v --ignore-fail-on-non-empty", operands: "remove..."},
		{name: "rm", options: "-fdv -rR!tree --force --recursive!tree --dir --verbose --one-file-system" + help, operands: "remove..."},
		{name: "chown|chgrp", options: "-cfvR --recursive", operands: "text mode...", effects: privileged},
		{name: "chmod", options: "-cfv -R!discards --recursive!discards", operands: "text mode..."},
		{name: "cp", options: "-fnpvT -arRdP!links -u!wide --force --verbose --no-clobber --recursive!links --archive!links", operands: "rule... rule", rule: copyFiles},
		{name: "mv", options: "-fnvT --force --verbose --no-clobber", operands: "rule... rule", rule: copyFiles},
		{name: "ln", options: "-fnvT -s!symbolic --force --symbolic!symbolic", operands: "rule... rule", rule: copyFiles},
		{name: "tar", options: "-zjJvp -c!create -f=output --create!create --gzip --file=output --exclude=", obeys: "TAR_* TAPE GZIP BZIP* XZ_*", traits: anyArguments, rule: archive},
	}
}

func wrapperRows() []row {
	return []row{
		{name: "sh|dash|bash|zsh|ksh|mksh|ash|fish", traits: anyArguments, rule: startShell},
		{name: "env", options: "-i!wide -u=rule -C=chdir --ignore-environment!wide --unset=rule --chdir=chdir", operands: "command...", traits: optionsFirst, rule: wrapWithVariables},
		{name: "sudo", options: "-nEH -ug= -S!secret --preserve-env? --non-interactive", operands: "command...", effects: privileged, obeys: "SUDO_*", traits: optionsFirst, rule: wrapWithVariables},
		{name: "timeout", options: "-v -ks= --preserve-status --foreground --kill-after= --signal=", operands: "text command...", traits: optionsFirst, rule: wrap},
		{name: "nice", options: "-n= --adjustment=", operands: "command...", traits: optionsFirst, rule: wrap},
		{name: "stdbuf", options: "-ioe=", operands: "command...", traits: optionsFirst, rule: wrap},
		{name: "time", options: "-p", operands: "command...", traits: optionsFirst, rule: wrap},
		{name: "nohup", operands: "command...", traits: optionsFirst, rule: nohup},
		{name: "xargs", options: "-0rtx -dEILnPs= -a=read --null --no-run-if-empty --max-args= --max-procs=", operands: "command...", loads: "takes arguments from its input", traits: optionsFirst, rule: xargs},
	}
}

func networkRows() []row {
	const ssh = "-46Cqv -i=identity -o=ssh-option -F=config "
	return []row{
		{name: "curl", operands: "url...", effects: network, traits: client, options: "-fsSLkiIvgGNq46# -XAeumxr= -Hd=data -w=report -F=form -b=cookie -T=upload -o=download -Dc=output -O!wide -n!private " +
			"--fail --fail-with-body --silent --show-error --location --insecure --include --head --verbose --globoff --get --no-buffer --compressed --create-dirs " +
			"--http1.1 --http2 --tlsv1.2 --tlsv1.3 --progress-bar --no-progress-meter --retry-all-errors --retry-connrefused --remote-name!wide --netrc!private --version " +
			"--request= --user-agent= --referer= --user= --max-time= --connect-timeout= --retry= --retry-delay= --retry-max-time= --max-redirs= --proxy= --noproxy= " +
			"--resolve= --range= --proto= --oauth2-bearer= --data-raw= --form-string= --url=url --header=data --data=data --data-binary=data --data-ascii=data --json=data " +
			"--write-out=report --data-urlencode=encoded --form=form --cookie=cookie --upload-file=upload --output=download --dump-header=output --cookie-jar=output --cacert=read"},
		{name: "ssh", options: ssh + "-AanNTtx -lp=", operands: "host text...", effects: network, traits: client | optionsAroundHost | takesInput},
		{name: "scp", options: ssh + "-Bpr -Pl=", operands: "rule... rule", effects: network, traits: client | optionsFirst, rule: copyRemotely},
		{name: "rsync", operands: "rule... rule", obeys: "RSYNC_*", traits: client, rule: copyRemotely, options: "-avzrlptgoDhPqnci -e=rule --archive --verbose --compress " +
			"--recursive --progress --partial --dry-run --checksum --quiet --stats --exclude= --include= --rsh=rule --timeout= --delete!discards --delete-after!discards"},
	}
}

func kubectlRows() []row {
	const (
		files  = "-f=manifest --filename=manifest -R --recursive? -k=!wide --kustomize=!wide "
		output = "-o=format --output=format "
		picks  = files + output + "-l= --selector= --all? --dry-run? "
	)
	return []row{
		{name: "kubectl", obeys: "KUBECONFIG KUBECTL_* KUBERC KUBECACHEDIR KUBE_EDITOR KUBERNETES_*", traits: client | subcommands | passesOptions, options: "-nsv= --namespace= --context= " +
			"--cluster= --user= --server= --token= --as= --request-timeout= --insecure-skip-tls-verify? --certificate-authority=read --kubeconfig=config"},
		{name: "kubectl apply", options: picks + "--server-side? --force? --force-conflicts? --prune? --wait? --validate? --timeout= --field-manager=", effects: network},
		{name: "kubectl replace", options: files + output + "--force? --dry-run?", effects: network},
		{name: "kubectl delete", options: picks + "-A --all-namespaces? --force? --now? --wait? --ignore-not-found? --cascade? --grace-period= --timeout= --field-selector=", operands: "text...", effects: network | discardsWork},
		{name: "kubectl get|kubectl describe", options: picks + "-Aw -L= --all-namespaces? --watch? --no-headers? --show-labels? --ignore-not-found? --field-selector= --sort-by=", operands: "text...", effects: network},
		{name: "kubectl logs", options: "-fp -cl= --follow? --previous? --timestamps? --all-containers? --container= --selector= --tail= --since=", operands: "text...", effects: network},
		{name: "kubectl exec", options: "-itq -c= --stdin? --tty? --container=", operands: "text...", effects: network, traits: takesInput},
		{name: "kubectl scale", options: picks + "--replicas= --current-replicas= --timeout=", operands: "text...", effects: network},
		{name: "kubectl wait", options: picks + "-A --for= --timeout=", operands: "text...", effects: network},
		{name: "kubectl patch", options: files + output + "-p= --patch= --type= --patch-file=read --dry-run?", operands: "text...", effects: network},
		{name: "kubectl label|kubectl annotate", options: picks + "--overwrite?", operands: "text...", effects: network},
		{name: "kubectl version", options: output + "--client?", effects: network},
		{name: "kubectl rollout|kubectl set|kubectl config|kubectl create secret", traits: subcommands},
		{name: "kubectl rollout status|kubectl rollout restart|kubectl rollout undo|kubectl rollout history", options: picks + "-w --watch? --timeout= --revision= --to-revision=", operands: "text...", effects: network},
		{name: "kubectl set image", options: picks, operands: "text...", effects: network},
		{name: "kubectl config current-context|kubectl config get-contexts", effects: reads},
		{name: "kubectl create", options: files + output + "--dry-run? --save-config?", effects: network, traits: subcommands},
		{name: "kubectl create namespace|kubectl create ns", operands: "text", effects: network},
		{name: "kubectl create configmap|kubectl create secret generic", options: "--from-literal= --from-file=source --from-env-file=variables --type=", operands: "text", effects: network},
	}
}

// loaderRows are for programs that reach the workspace. They say what to show first.
func loaderRows() []row {
	return []row{
		{name: "kgov|kgovd", loads: "runs what it is asked to", effects: reads, traits: anyArguments, rule: kgov},
		{name: "claude|codex|gemini|copilot|cursor-agent|agent", loads: "is a coding agent", effects: unknown, traits: anyArguments | anyOption, rule: codingAgent},
		{name: "terraform|tofu", loads: "reads its configuration", effects: network | runsCode, traits: anyArguments | anyOption, rule: terraform},
		{name: "psql", loads: "can run commands and read any file", options: "-1aAbeEHnqstwWxX -cdhpUvFPL= -f=script -o=write --file=script --command= --dbname= --set=", operands: "text...", effects: network, traits: anyOption},
		{name: "docker|podman", loads: "can mount any file", effects: privileged, options: "-Hc=!network --host=!network --context=!network", traits: anyOption | subcommands},
		{name: "docker build|podman build", options: "-t= -f=script --tag= --file=script --build-arg= --target= --platform=", operands: "text...", effects: privileged | runsCode | network, rule: dockerfile},
		{name: "docker compose|podman compose|docker-compose", loads: "reads a compose file", first: "compose.y*ml compose.override.y*ml docker-compose.y*ml docker-compose.override.y*ml Dockerfile",
			options: "-p= -f=script --file=script --env-file=read", operands: "text...", effects: reads, traits: anyOption | optionsFirst, rule: compose},
		{name: "docker login|podman login", options: "-u= --username= --password-stdin!secret", operands: "text...", effects: network | private},
	}
}
