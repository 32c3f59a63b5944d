PRAGMA foreign_keys=OFF;--> statement-breakpoint
CREATE TABLE `__new_entries` (
	`date` text NOT NULL,
	`project_id` integer NOT NULL,
	`hours` real NOT NULL,
	PRIMARY KEY(`date`, `project_id`),
	FOREIGN KEY (`date`) REFERENCES `days`(`date`) ON UPDATE no action ON DELETE cascade,
	FOREIGN KEY (`project_id`) REFERENCES `projects`(`id`) ON UPDATE no action ON DELETE no action,
	CONSTRAINT "hours_fit_in_a_day" CHECK("__new_entries"."hours" > 0 and "__new_entries"."hours" <= 24)
);
--> statement-breakpoint
INSERT INTO `__new_entries`("date", "project_id", "hours") SELECT "date", "project_id", "hours" FROM `entries`;--> statement-breakpoint
DROP TABLE `entries`;--> statement-breakpoint
ALTER TABLE `__new_entries` RENAME TO `entries`;--> statement-breakpoint
PRAGMA foreign_keys=ON;--> statement-breakpoint
CREATE TABLE `__new_days` (
	`date` text PRIMARY KEY NOT NULL,
	`note` text DEFAULT '' NOT NULL,
	CONSTRAINT "date_exists" CHECK("__new_days"."date" is date("__new_days"."date"))
);
--> statement-breakpoint
INSERT INTO `__new_days`("date", "note") SELECT "date", "note" FROM `days`;--> statement-breakpoint
DROP TABLE `days`;--> statement-breakpoint
ALTER TABLE `__new_days` RENAME TO `days`;