-- Written by scripts/snapshot-schema.
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
--
INSERT INTO "alembic_version" VALUES('0015');
--
CREATE TABLE api_keys (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	token_hash TEXT NOT NULL, 
	last_characters TEXT NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_api_keys_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_api_keys_token_hash UNIQUE (token_hash)
);
--
CREATE TABLE audit_entries (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	organization_id INTEGER NOT NULL, 
	project_id INTEGER, 
	created_at DATETIME NOT NULL, 
	actor TEXT NOT NULL, 
	actor_id TEXT, 
	kind TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject_id INTEGER, 
	subject TEXT, 
	detail TEXT NOT NULL, 
	address TEXT, 
	request_id TEXT
);
--
CREATE TABLE bindings (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	settings TEXT NOT NULL, 
	encrypted_secrets TEXT NOT NULL, 
	concurrency INTEGER NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT uq_bindings_project_id_name UNIQUE (project_id, name), 
	CONSTRAINT fk_bindings_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
--
CREATE TABLE budgets (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	limit_nanos INTEGER NOT NULL, 
	committed_nanos INTEGER NOT NULL, 
	CONSTRAINT fk_budgets_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
--
CREATE TABLE bundled_baselines (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	report_digest TEXT NOT NULL, 
	suite_name TEXT NOT NULL, 
	description TEXT NOT NULL, 
	is_whole BOOLEAN NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_bundled_baselines_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_bundled_baselines_project_id_report_digest UNIQUE (project_id, report_digest)
);
--
CREATE TABLE bundled_examples (
	baseline_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	line TEXT NOT NULL, 
	CONSTRAINT pk_bundled_examples PRIMARY KEY (baseline_id, position), 
	CONSTRAINT fk_bundled_examples_baseline_id FOREIGN KEY(baseline_id) REFERENCES bundled_baselines (id)
);
--
CREATE TABLE call_shares (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	target TEXT NOT NULL, 
	lease_id INTEGER, 
	expires_at DATETIME, 
	wanted INTEGER NOT NULL, 
	held INTEGER NOT NULL, 
	budget_id INTEGER, 
	reserved_nanos INTEGER NOT NULL, 
	CONSTRAINT fk_call_shares_lease_id FOREIGN KEY(lease_id) REFERENCES leases (id) ON DELETE CASCADE
);
--
CREATE TABLE card_verdicts (
	evaluation_id INTEGER NOT NULL, 
	project_id INTEGER NOT NULL, 
	origin_key TEXT NOT NULL, 
	card_id TEXT NOT NULL, 
	suite_id INTEGER NOT NULL, 
	passed BOOLEAN NOT NULL, 
	decided_us INTEGER NOT NULL, 
	CONSTRAINT pk_card_verdicts PRIMARY KEY (evaluation_id), 
	CONSTRAINT fk_card_verdicts_evaluation_id FOREIGN KEY(evaluation_id) REFERENCES evaluations (id), 
	CONSTRAINT fk_card_verdicts_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT fk_card_verdicts_suite_id FOREIGN KEY(suite_id) REFERENCES suites (id)
);
--
CREATE TABLE cases (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	evaluation_id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	repeat INTEGER NOT NULL, 
	position INTEGER, 
	state TEXT NOT NULL, 
	lease_id INTEGER, 
	salt TEXT, 
	bodies_digest TEXT, 
	CONSTRAINT fk_cases_evaluation_id FOREIGN KEY(evaluation_id) REFERENCES evaluations (id), 
	CONSTRAINT uq_cases_evaluation_id_kind_key_repeat UNIQUE (evaluation_id, kind, "key", repeat)
);
--
CREATE TABLE dataset_versions (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	dataset_id INTEGER, 
	number INTEGER, 
	draft_until DATETIME, 
	digest TEXT NOT NULL, 
	example_count INTEGER NOT NULL, 
	has_own_ids BOOLEAN NOT NULL, 
	metadata_fields TEXT NOT NULL, 
	output_count INTEGER NOT NULL, 
	outputs_digest TEXT NOT NULL, 
	note TEXT NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_dataset_versions_dataset_id FOREIGN KEY(dataset_id) REFERENCES datasets (id), 
	CONSTRAINT fk_dataset_versions_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_dataset_versions_dataset_id_number UNIQUE (dataset_id, number)
);
--
CREATE TABLE datasets (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	latest_number INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_datasets_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_datasets_project_id_name UNIQUE (project_id, name)
);
--
CREATE TABLE evaluations (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	suite_id INTEGER NOT NULL, 
	suite_version_id INTEGER NOT NULL, 
	mode TEXT NOT NULL, 
	execution_mode TEXT NOT NULL, 
	settings TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	subject_digest TEXT NOT NULL, 
	repeats INTEGER NOT NULL, 
	label TEXT, 
	baseline_id INTEGER, 
	deadline DATETIME NOT NULL, 
	notes TEXT NOT NULL, 
	origin_key TEXT NOT NULL, 
	origin TEXT, 
	organization_id INTEGER NOT NULL, 
	context TEXT, 
	callback_url TEXT, 
	idempotency_key TEXT, 
	request_digest TEXT, 
	created_by TEXT NOT NULL, 
	status TEXT NOT NULL, 
	accepts_outputs BOOLEAN NOT NULL, 
	ending TEXT, 
	ending_reason TEXT, 
	verdict TEXT, 
	interruptions INTEGER NOT NULL, 
	total INTEGER NOT NULL, 
	done INTEGER NOT NULL, 
	failed INTEGER NOT NULL, 
	undecided INTEGER NOT NULL, 
	passed INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	started_at DATETIME, 
	finished_at DATETIME, 
	CONSTRAINT fk_evaluations_baseline_id FOREIGN KEY(baseline_id) REFERENCES evaluations (id), 
	CONSTRAINT fk_evaluations_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT fk_evaluations_suite_id FOREIGN KEY(suite_id) REFERENCES suites (id), 
	CONSTRAINT fk_evaluations_suite_version_id FOREIGN KEY(suite_version_id) REFERENCES suite_versions (id), 
	CONSTRAINT uq_evaluations_project_id_origin_key_idempotency_key UNIQUE (project_id, origin_key, idempotency_key)
);
--
CREATE TABLE example_outputs (
	version_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	repeat INTEGER NOT NULL, 
	output_json TEXT NOT NULL, 
	CONSTRAINT pk_example_outputs PRIMARY KEY (version_id, position, repeat), 
	CONSTRAINT fk_example_outputs_version_id FOREIGN KEY(version_id) REFERENCES dataset_versions (id)
);
--
CREATE TABLE examples (
	version_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	metadata_json TEXT NOT NULL, 
	checks_json TEXT NOT NULL, 
	expected_json TEXT NOT NULL, 
	input_json TEXT NOT NULL, 
	CONSTRAINT pk_examples PRIMARY KEY (version_id, position), 
	CONSTRAINT fk_examples_version_id FOREIGN KEY(version_id) REFERENCES dataset_versions (id), 
	CONSTRAINT uq_examples_version_id_key UNIQUE (version_id, "key")
);
--
CREATE TABLE experiment_variants (
	evaluation_id INTEGER NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	figures TEXT, 
	CONSTRAINT pk_experiment_variants PRIMARY KEY (evaluation_id), 
	CONSTRAINT fk_experiment_variants_evaluation_id FOREIGN KEY(evaluation_id) REFERENCES evaluations (id), 
	CONSTRAINT fk_experiment_variants_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (id)
);
--
CREATE TABLE experiments (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	budget_id INTEGER, 
	idempotency_key TEXT, 
	request_digest TEXT, 
	ending TEXT, 
	comparisons TEXT NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	finished_at DATETIME, 
	CONSTRAINT fk_experiments_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT fk_experiments_budget_id FOREIGN KEY(budget_id) REFERENCES budgets (id), 
	CONSTRAINT uq_experiments_project_id_idempotency_key UNIQUE (project_id, idempotency_key)
);
--
CREATE TABLE gates (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	origin_key TEXT NOT NULL, 
	suite_id INTEGER NOT NULL, 
	subject_digest TEXT NOT NULL, 
	current_evaluation_id INTEGER NOT NULL, 
	CONSTRAINT fk_gates_current_evaluation_id FOREIGN KEY(current_evaluation_id) REFERENCES evaluations (id), 
	CONSTRAINT fk_gates_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT fk_gates_suite_id FOREIGN KEY(suite_id) REFERENCES suites (id), 
	CONSTRAINT uq_gates_project_id_origin_key_suite_id_subject_digest UNIQUE (project_id, origin_key, suite_id, subject_digest)
);
--
CREATE TABLE identities (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	person_id INTEGER NOT NULL, 
	issuer TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_identities_person_id FOREIGN KEY(person_id) REFERENCES people (id), 
	CONSTRAINT uq_identities_issuer_subject UNIQUE (issuer, subject), 
	CONSTRAINT uq_identities_person_id_issuer UNIQUE (person_id, issuer)
);
--
CREATE TABLE impact_settings (
	project_id INTEGER NOT NULL, 
	window_days INTEGER NOT NULL, 
	CONSTRAINT pk_impact_settings PRIMARY KEY (project_id), 
	CONSTRAINT fk_impact_settings_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
--
CREATE TABLE invitations (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	organization_id INTEGER NOT NULL, 
	role TEXT NOT NULL, 
	token_hash TEXT NOT NULL, 
	invited_by TEXT, 
	expires_at DATETIME NOT NULL, sender_id INTEGER, 
	CONSTRAINT fk_invitations_organization_id FOREIGN KEY(organization_id) REFERENCES organizations (id), 
	CONSTRAINT uq_invitations_token_hash UNIQUE (token_hash)
);
--
CREATE TABLE labels (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	scope TEXT NOT NULL, 
	check_id TEXT NOT NULL, 
	item_id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	repeat INTEGER NOT NULL, 
	status TEXT, 
	judge TEXT, 
	trace_id TEXT, 
	label TEXT NOT NULL, 
	note_json TEXT, 
	source TEXT NOT NULL, 
	labelled_by TEXT NOT NULL, 
	labelled_ns INTEGER NOT NULL, 
	CONSTRAINT fk_labels_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_labels_project_id_scope_check_id_item_id UNIQUE (project_id, scope, check_id, item_id)
);
--
CREATE TABLE leases (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	evaluation_id INTEGER NOT NULL, 
	expires_at DATETIME NOT NULL, 
	finishing BOOLEAN NOT NULL, 
	CONSTRAINT fk_leases_evaluation_id FOREIGN KEY(evaluation_id) REFERENCES evaluations (id)
);
--
CREATE TABLE legacy_imports (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	file_name TEXT NOT NULL, 
	published BOOLEAN NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_legacy_imports_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
--
CREATE TABLE legacy_results (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	import_id INTEGER NOT NULL, 
	scorer_name TEXT NOT NULL, 
	result_id TEXT, 
	subject TEXT NOT NULL, 
	score TEXT, 
	status TEXT NOT NULL, 
	scored_us INTEGER, 
	reason TEXT, 
	CONSTRAINT fk_legacy_results_import_id FOREIGN KEY(import_id) REFERENCES legacy_imports (id), 
	CONSTRAINT fk_legacy_results_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
--
CREATE TABLE legacy_scorers (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	scale TEXT NOT NULL, 
	description TEXT, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_legacy_scorers_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_legacy_scorers_project_id_name UNIQUE (project_id, name)
);
--
CREATE TABLE memberships (
	organization_id INTEGER NOT NULL, 
	person_id INTEGER NOT NULL, 
	role TEXT NOT NULL, 
	CONSTRAINT pk_memberships PRIMARY KEY (organization_id, person_id), 
	CONSTRAINT fk_memberships_organization_id FOREIGN KEY(organization_id) REFERENCES organizations (id), 
	CONSTRAINT fk_memberships_person_id FOREIGN KEY(person_id) REFERENCES people (id)
);
--
CREATE TABLE model_connections (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	settings TEXT NOT NULL, 
	encrypted_secrets TEXT NOT NULL, 
	concurrency INTEGER NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT uq_model_connections_project_id_name UNIQUE (project_id, name), 
	CONSTRAINT fk_model_connections_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
--
CREATE TABLE online_counts (
	rule_id INTEGER NOT NULL, 
	slot INTEGER NOT NULL, 
	check_id TEXT NOT NULL, 
	status TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	CONSTRAINT pk_online_counts PRIMARY KEY (rule_id, slot, check_id, status), 
	CONSTRAINT fk_online_counts_rule_id FOREIGN KEY(rule_id) REFERENCES online_rules (id)
)
 WITHOUT ROWID

;
--
CREATE TABLE online_results (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	rule_id INTEGER NOT NULL, 
	trace_row_id INTEGER NOT NULL, 
	started_ns INTEGER NOT NULL, 
	check_id TEXT NOT NULL, 
	judge TEXT NOT NULL, 
	status TEXT NOT NULL, 
	score DOUBLE, 
	assurance TEXT NOT NULL, 
	reason_json TEXT, 
	detail_json TEXT, 
	CONSTRAINT fk_online_results_rule_id FOREIGN KEY(rule_id) REFERENCES online_rules (id), 
	CONSTRAINT fk_online_results_trace_row_id FOREIGN KEY(trace_row_id) REFERENCES traces (id), 
	CONSTRAINT uq_online_results_trace_row_id_rule_id_check_id UNIQUE (trace_row_id, rule_id, check_id)
);
--
CREATE TABLE online_rules (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	suite_version_id INTEGER NOT NULL, 
	filter TEXT NOT NULL, 
	sample_rate DOUBLE NOT NULL, 
	daily_budget_usd DOUBLE, 
	paused BOOLEAN NOT NULL, 
	webhook_url TEXT, 
	webhook_secret_encrypted TEXT, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	first_cursor INTEGER NOT NULL, 
	cursor INTEGER NOT NULL, 
	past_cursor INTEGER NOT NULL, 
	past_since_ns INTEGER NOT NULL, 
	budget_id INTEGER, 
	budget_day INTEGER, 
	watches TEXT NOT NULL, 
	lease_token INTEGER NOT NULL, 
	leased_until DATETIME, 
	worked_at DATETIME NOT NULL, 
	CONSTRAINT fk_online_rules_budget_id FOREIGN KEY(budget_id) REFERENCES budgets (id), 
	CONSTRAINT fk_online_rules_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT fk_online_rules_suite_version_id FOREIGN KEY(suite_version_id) REFERENCES suite_versions (id), 
	CONSTRAINT uq_online_rules_project_id_name UNIQUE (project_id, name)
);
--
CREATE TABLE online_traces (
	rule_id INTEGER NOT NULL, 
	trace_row_id INTEGER NOT NULL, 
	completion INTEGER NOT NULL, 
	started_ns INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	CONSTRAINT pk_online_traces PRIMARY KEY (rule_id, trace_row_id), 
	CONSTRAINT fk_online_traces_rule_id FOREIGN KEY(rule_id) REFERENCES online_rules (id), 
	CONSTRAINT fk_online_traces_trace_row_id FOREIGN KEY(trace_row_id) REFERENCES traces (id)
)
 WITHOUT ROWID

;
--
CREATE TABLE organizations (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	created_at DATETIME NOT NULL
);
--
CREATE TABLE outbox_messages (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	about_id INTEGER NOT NULL, 
	title TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	channel_id INTEGER NOT NULL, 
	webhook_id TEXT NOT NULL, 
	url TEXT NOT NULL, 
	body_json TEXT NOT NULL, 
	status TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	attempts INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	problem TEXT, 
	attempted_at DATETIME, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_outbox_messages_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
--
CREATE TABLE outcome_cards (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	origin_key TEXT NOT NULL, 
	card_id TEXT NOT NULL, 
	factory_id TEXT, 
	declared_us INTEGER, 
	accepted_us INTEGER, 
	deployed_us INTEGER, 
	clean_for_us INTEGER, 
	shipped_us INTEGER, 
	harmed_us INTEGER, 
	watched_us INTEGER, 
	overrides INTEGER NOT NULL, 
	latest_us INTEGER NOT NULL, 
	CONSTRAINT fk_outcome_cards_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_outcome_cards_project_id_origin_key_card_id UNIQUE (project_id, origin_key, card_id)
);
--
CREATE TABLE outcomes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	origin_key TEXT NOT NULL, 
	outcome_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	factory_id TEXT, 
	card_id TEXT, 
	occurred_us INTEGER NOT NULL, 
	commit_sha TEXT, 
	withdraws TEXT, 
	note TEXT, 
	withdrawn BOOLEAN NOT NULL, 
	sent_by TEXT NOT NULL, 
	received_us INTEGER NOT NULL, 
	CONSTRAINT fk_outcomes_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_outcomes_project_id_origin_key_outcome_id UNIQUE (project_id, origin_key, outcome_id)
);
--
CREATE TABLE outputs (
	case_id INTEGER NOT NULL, 
	batch_id INTEGER, 
	execution_mode TEXT NOT NULL, 
	trace_id TEXT, 
	output_json TEXT, 
	output_metadata_json TEXT, 
	latency_ms DOUBLE, 
	usage_json TEXT, 
	cost_usd DOUBLE, 
	assurance TEXT NOT NULL, 
	problem TEXT, 
	problem_reason_json TEXT, 
	source_json TEXT, 
	CONSTRAINT pk_outputs PRIMARY KEY (case_id), 
	CONSTRAINT fk_outputs_case_id FOREIGN KEY(case_id) REFERENCES cases (id)
);
--
CREATE TABLE peer_links (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	app TEXT NOT NULL, 
	workspace_id TEXT NOT NULL, 
	organization_id INTEGER NOT NULL, 
	base_url TEXT NOT NULL, 
	secret_encrypted TEXT, 
	old_secret_encrypted TEXT, 
	old_secret_expires_at DATETIME, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	revoked_at DATETIME, 
	CONSTRAINT fk_peer_links_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
--
CREATE TABLE people (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	email TEXT NOT NULL, 
	name TEXT NOT NULL, 
	password_hash TEXT, 
	session_token TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT uq_people_email UNIQUE (email), 
	CONSTRAINT uq_people_session_token UNIQUE (session_token)
);
--
CREATE TABLE projects (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	organization_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	created_at DATETIME NOT NULL, deleted_at DATETIME, 
	CONSTRAINT fk_projects_organization_id FOREIGN KEY(organization_id) REFERENCES organizations (id), 
	CONSTRAINT uq_projects_organization_id_name UNIQUE (organization_id, name)
);
--
CREATE TABLE proposal_updates (
	proposal_id INTEGER NOT NULL, 
	revision INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	status TEXT NOT NULL, 
	pull_request TEXT, 
	received_at DATETIME NOT NULL, 
	CONSTRAINT pk_proposal_updates PRIMARY KEY (proposal_id, revision, digest), 
	CONSTRAINT fk_proposal_updates_proposal_id FOREIGN KEY(proposal_id) REFERENCES proposals (id)
);
--
CREATE TABLE proposals (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	suite_id INTEGER, 
	evaluation_id INTEGER, 
	cluster TEXT NOT NULL, 
	report_ids TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	terms TEXT NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	link_id INTEGER, 
	sent_by TEXT, 
	sent_at DATETIME, 
	card_id TEXT, 
	answered_at DATETIME, 
	CONSTRAINT fk_proposals_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT fk_proposals_suite_id FOREIGN KEY(suite_id) REFERENCES suites (id), 
	CONSTRAINT fk_proposals_evaluation_id FOREIGN KEY(evaluation_id) REFERENCES evaluations (id), 
	CONSTRAINT fk_proposals_link_id FOREIGN KEY(link_id) REFERENCES peer_links (id)
);
--
CREATE TABLE rate_drops (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	rule_id INTEGER NOT NULL, 
	check_id TEXT NOT NULL, 
	earlier_rate DOUBLE NOT NULL, 
	earlier_results INTEGER NOT NULL, 
	recent_rate DOUBLE NOT NULL, 
	recent_results INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_rate_drops_rule_id FOREIGN KEY(rule_id) REFERENCES online_rules (id)
);
--
CREATE TABLE remembered_answers (
	project_id INTEGER NOT NULL, 
	key_hash TEXT NOT NULL, 
	request_digest TEXT NOT NULL, 
	answer TEXT, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_remembered_answers PRIMARY KEY (project_id, key_hash), 
	CONSTRAINT fk_remembered_answers_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
--
CREATE TABLE report_counts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	evaluation_id INTEGER NOT NULL, 
	question TEXT NOT NULL, 
	answer TEXT, 
	claimed_until DATETIME, 
	CONSTRAINT fk_report_counts_evaluation_id FOREIGN KEY(evaluation_id) REFERENCES evaluations (id), 
	CONSTRAINT uq_report_counts_evaluation_id_question UNIQUE (evaluation_id, question)
);
--
CREATE TABLE reports (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	evaluation_id INTEGER NOT NULL, 
	gate_id INTEGER, 
	body_json TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	signature TEXT NOT NULL, 
	issued_at DATETIME NOT NULL, 
	expires_at DATETIME, 
	CONSTRAINT fk_reports_evaluation_id FOREIGN KEY(evaluation_id) REFERENCES evaluations (id), 
	CONSTRAINT fk_reports_gate_id FOREIGN KEY(gate_id) REFERENCES gates (id), 
	CONSTRAINT fk_reports_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_reports_evaluation_id UNIQUE (evaluation_id)
);
--
CREATE TABLE repositories (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	full_name TEXT NOT NULL, 
	encrypted_url TEXT NOT NULL, 
	shown_url TEXT NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_repositories_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_repositories_project_id_full_name UNIQUE (project_id, full_name)
);
--
CREATE TABLE results (
	case_id INTEGER NOT NULL, 
	check_id TEXT NOT NULL, 
	status TEXT NOT NULL, 
	score DOUBLE, 
	assurance TEXT NOT NULL, 
	reason_json TEXT, 
	facts_json TEXT, 
	detail_json TEXT, 
	CONSTRAINT pk_results PRIMARY KEY (case_id, check_id), 
	CONSTRAINT fk_results_case_id FOREIGN KEY(case_id) REFERENCES cases (id)
)
 WITHOUT ROWID

;
--
CREATE TABLE runner_tasks (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	evaluation_id INTEGER NOT NULL, 
	case_id INTEGER NOT NULL, 
	check_id TEXT NOT NULL, 
	urgent BOOLEAN NOT NULL, 
	needs_isolation BOOLEAN NOT NULL, 
	runner_id INTEGER, 
	attempt INTEGER NOT NULL, 
	isolation TEXT, 
	expires_at DATETIME, 
	lost_leases INTEGER NOT NULL, 
	CONSTRAINT fk_runner_tasks_evaluation_id FOREIGN KEY(evaluation_id) REFERENCES evaluations (id) ON DELETE CASCADE, 
	CONSTRAINT fk_runner_tasks_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
--
CREATE TABLE runners (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	isolation TEXT NOT NULL, 
	token_hash TEXT NOT NULL, 
	working_as TEXT, 
	seen_at DATETIME, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_runners_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_runners_token_hash UNIQUE (token_hash)
);
--
CREATE TABLE saved_variants (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	prompt TEXT NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_saved_variants_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_saved_variants_project_id_name UNIQUE (project_id, name)
);
--
CREATE TABLE sign_in_attempts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	email_hash TEXT NOT NULL, 
	address TEXT NOT NULL, 
	created_at DATETIME NOT NULL
);
--
CREATE TABLE signing_keys (
	generation INTEGER NOT NULL, 
	key_id TEXT NOT NULL, 
	public_pem TEXT NOT NULL, 
	private_encrypted TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_signing_keys PRIMARY KEY (generation), 
	CONSTRAINT uq_signing_keys_key_id UNIQUE (key_id)
);
--
CREATE TABLE span_batches (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	origin_key TEXT NOT NULL, 
	name TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	CONSTRAINT fk_span_batches_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_span_batches_project_id_origin_key_name UNIQUE (project_id, origin_key, name)
);
--
CREATE TABLE spans (
	id INTEGER NOT NULL, 
	trace_row_id INTEGER NOT NULL, 
	batch_id INTEGER, 
	span_id TEXT NOT NULL, 
	parent_span_id TEXT, 
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	status TEXT NOT NULL, 
	purpose TEXT, 
	started_ns INTEGER NOT NULL, 
	ended_ns INTEGER NOT NULL, 
	model TEXT, 
	input_tokens INTEGER, 
	output_tokens INTEGER, 
	cached_tokens INTEGER, 
	reasoning_tokens INTEGER, 
	cost_usd DOUBLE, 
	bodies TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	redacted_json TEXT, 
	content_json TEXT NOT NULL, 
	CONSTRAINT pk_spans PRIMARY KEY (id), 
	CONSTRAINT fk_spans_trace_row_id FOREIGN KEY(trace_row_id) REFERENCES traces (id), 
	CONSTRAINT uq_spans_trace_row_id_span_id UNIQUE (trace_row_id, span_id)
);
--
CREATE TABLE staged_batches (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	evaluation_id INTEGER NOT NULL, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT fk_staged_batches_evaluation_id FOREIGN KEY(evaluation_id) REFERENCES evaluations (id), 
	CONSTRAINT uq_staged_batches_evaluation_id UNIQUE (evaluation_id)
);
--
CREATE TABLE suite_versions (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	suite_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	dataset_version_id INTEGER, 
	definition_json TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	activated_by_admin BOOLEAN NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_suite_versions_dataset_version_id FOREIGN KEY(dataset_version_id) REFERENCES dataset_versions (id), 
	CONSTRAINT fk_suite_versions_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT fk_suite_versions_suite_id FOREIGN KEY(suite_id) REFERENCES suites (id), 
	CONSTRAINT uq_suite_versions_suite_id_number UNIQUE (suite_id, number)
);
--
CREATE TABLE suites (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	latest_number INTEGER NOT NULL, 
	active_number INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT fk_suites_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_suites_project_id_name UNIQUE (project_id, name)
);
--
CREATE TABLE trace_stores (
	project_id INTEGER NOT NULL, 
	bodies TEXT NOT NULL, 
	patterns TEXT NOT NULL, 
	release_to_evaluations BOOLEAN NOT NULL, 
	release_to_judges BOOLEAN NOT NULL, 
	retention_days DOUBLE, 
	revision INTEGER NOT NULL, 
	completed_traces INTEGER NOT NULL, 
	refused_spans INTEGER NOT NULL, 
	last_refusal TEXT, uncleaned_up_to INTEGER DEFAULT '0' NOT NULL, tightened_at DATETIME, 
	CONSTRAINT pk_trace_stores PRIMARY KEY (project_id), 
	CONSTRAINT fk_trace_stores_project_id FOREIGN KEY(project_id) REFERENCES projects (id)
);
--
CREATE TABLE traces (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	trace_id TEXT NOT NULL, 
	received_ns INTEGER NOT NULL, 
	head_span_id TEXT NOT NULL, 
	has_root INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	status TEXT NOT NULL, 
	purpose TEXT, 
	started_ns INTEGER NOT NULL, 
	ended_ns INTEGER NOT NULL, 
	span_count INTEGER NOT NULL, 
	error_count INTEGER NOT NULL, 
	models TEXT NOT NULL, 
	usage TEXT NOT NULL, 
	complete_ns INTEGER, 
	completion INTEGER, 
	expires_ns INTEGER, 
	erased_ns INTEGER, 
	copies_due_ns INTEGER, 
	CONSTRAINT fk_traces_project_id FOREIGN KEY(project_id) REFERENCES projects (id), 
	CONSTRAINT uq_traces_project_id_trace_id UNIQUE (project_id, trace_id)
);
--
CREATE INDEX ix_sign_in_attempts_created_at ON sign_in_attempts (created_at);
--
CREATE INDEX ix_invitations_organization_id ON invitations (organization_id);
--
CREATE INDEX ix_memberships_person_id ON memberships (person_id);
--
CREATE INDEX ix_api_keys_project_id ON api_keys (project_id);
--
CREATE INDEX ix_datasets_project_id ON datasets (project_id);
--
CREATE INDEX ix_remembered_answers_created_at ON remembered_answers (created_at);
--
CREATE INDEX ix_suites_project_id ON suites (project_id);
--
CREATE INDEX ix_dataset_versions_draft_until ON dataset_versions (draft_until);
--
CREATE INDEX ix_dataset_versions_project_id ON dataset_versions (project_id);
--
CREATE INDEX ix_suite_versions_dataset_version_id ON suite_versions (dataset_version_id);
--
CREATE INDEX ix_suite_versions_project_id ON suite_versions (project_id);
--
CREATE INDEX ix_evaluations_baseline_id ON evaluations (baseline_id);
--
CREATE INDEX ix_evaluations_project_id ON evaluations (project_id);
--
CREATE INDEX ix_evaluations_status ON evaluations (status);
--
CREATE INDEX ix_evaluations_suite_id ON evaluations (suite_id);
--
CREATE INDEX ix_cases_evaluation_id_id ON cases (evaluation_id, id);
--
CREATE INDEX ix_cases_evaluation_id_state_id ON cases (evaluation_id, state, id);
--
CREATE INDEX ix_gates_project_id ON gates (project_id);
--
CREATE INDEX ix_leases_evaluation_id ON leases (evaluation_id);
--
CREATE INDEX ix_outputs_trace_id ON outputs (trace_id) WHERE trace_id IS NOT NULL;
--
CREATE INDEX ix_reports_gate_id ON reports (gate_id);
--
CREATE INDEX ix_reports_project_id ON reports (project_id);
--
CREATE INDEX ix_bindings_project_id ON bindings (project_id);
--
CREATE INDEX ix_model_connections_project_id ON model_connections (project_id);
--
CREATE INDEX ix_budgets_project_id ON budgets (project_id);
--
CREATE INDEX ix_peer_links_project_id ON peer_links (project_id);
--
CREATE INDEX ix_outbox_messages_project_id ON outbox_messages (project_id);
--
CREATE INDEX ix_outbox_messages_status_due_at ON outbox_messages (status, due_at);
--
CREATE INDEX ix_outbox_messages_channel_channel_id_status ON outbox_messages (channel, channel_id, status);
--
CREATE INDEX ix_outbox_messages_kind_about_id ON outbox_messages (kind, about_id);
--
CREATE INDEX ix_repositories_project_id ON repositories (project_id);
--
CREATE INDEX ix_runners_project_id ON runners (project_id);
--
CREATE INDEX ix_runner_tasks_evaluation_id ON runner_tasks (evaluation_id);
--
CREATE INDEX ix_runner_tasks_expires_at ON runner_tasks (expires_at);
--
CREATE INDEX ix_runner_tasks_project_id_runner_id_urgent_id ON runner_tasks (project_id, runner_id, urgent, id);
--
CREATE INDEX ix_traces_complete_ns ON traces (complete_ns) WHERE complete_ns IS NOT NULL;
--
CREATE INDEX ix_traces_copies_due_ns ON traces (copies_due_ns) WHERE copies_due_ns IS NOT NULL;
--
CREATE INDEX ix_traces_expires_ns ON traces (expires_ns) WHERE expires_ns IS NOT NULL AND erased_ns IS NULL;
--
CREATE INDEX ix_traces_project_id_completion ON traces (project_id, completion) WHERE completion IS NOT NULL;
--
CREATE INDEX ix_traces_project_id_received_ns ON traces (project_id, received_ns) WHERE erased_ns IS NULL;
--
CREATE INDEX ix_traces_project_id_started_ns_id ON traces (project_id, started_ns, id);
--
CREATE INDEX ix_spans_batch_id ON spans (batch_id) WHERE batch_id IS NOT NULL;
--
CREATE INDEX ix_experiments_project_id ON experiments (project_id);
--
CREATE INDEX ix_experiments_ending ON experiments (ending);
--
CREATE INDEX ix_experiment_variants_experiment_id ON experiment_variants (experiment_id);
--
CREATE INDEX ix_labels_project_id ON labels (project_id);
--
CREATE INDEX ix_labels_project_id_judge ON labels (project_id, judge);
--
CREATE INDEX ix_labels_project_id_trace_id ON labels (project_id, trace_id);
--
CREATE INDEX ix_online_rules_project_id ON online_rules (project_id);
--
CREATE INDEX ix_online_results_rule_id_status_id ON online_results (rule_id, status, id);
--
CREATE INDEX ix_online_traces_rule_id_state_completion ON online_traces (rule_id, state, completion);
--
CREATE INDEX ix_rate_drops_rule_id ON rate_drops (rule_id);
--
CREATE INDEX ix_legacy_imports_project_id ON legacy_imports (project_id);
--
CREATE INDEX ix_legacy_scorers_project_id ON legacy_scorers (project_id);
--
CREATE INDEX ix_outcome_cards_project_id ON outcome_cards (project_id);
--
CREATE INDEX ix_outcomes_project_id ON outcomes (project_id);
--
CREATE INDEX ix_outcomes_project_id_origin_key_card_id ON outcomes (project_id, origin_key, card_id);
--
CREATE INDEX ix_outcomes_project_id_origin_key_factory_id ON outcomes (project_id, origin_key, factory_id);
--
CREATE INDEX ix_outcomes_project_id_origin_key_withdraws ON outcomes (project_id, origin_key, withdraws) WHERE withdraws IS NOT NULL;
--
CREATE INDEX ix_legacy_results_import_id ON legacy_results (import_id);
--
CREATE INDEX ix_legacy_results_project_id_scorer_name_id ON legacy_results (project_id, scorer_name, id);
--
CREATE INDEX ix_card_verdicts_project_id_origin_key_card_id ON card_verdicts (project_id, origin_key, card_id);
--
CREATE INDEX ix_proposals_project_id ON proposals (project_id);
--
CREATE INDEX ix_saved_variants_project_id ON saved_variants (project_id);
--
CREATE INDEX ix_bundled_baselines_project_id ON bundled_baselines (project_id);
--
CREATE INDEX ix_bundled_examples_baseline_id_key ON bundled_examples (baseline_id, "key");
--
CREATE INDEX ix_audit_entries_organization_id_id ON audit_entries (organization_id, id);
--
CREATE INDEX ix_audit_entries_organization_id_kind_id ON audit_entries (organization_id, kind, id);
--
CREATE INDEX ix_audit_entries_project_id_id ON audit_entries (project_id, id);
--
CREATE TRIGGER audit_entries_no_update BEFORE UPDATE ON audit_entries BEGIN SELECT RAISE(ABORT, 'The audit log is append-only.'); END;
--
CREATE TRIGGER audit_entries_no_delete BEFORE DELETE ON audit_entries BEGIN SELECT RAISE(ABORT, 'The audit log is append-only.'); END;
--
CREATE TRIGGER audit_entries_no_replace BEFORE INSERT ON audit_entries WHEN EXISTS (SELECT 1 FROM audit_entries WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'The audit log is append-only.'); END;
--
CREATE INDEX ix_examples_version_id ON examples (version_id) WHERE checks_json != '[]';
--
DELETE FROM "sqlite_sequence";
