// The tables, from which drizzle-kit generates ../migrations.
import { relations, sql } from "drizzle-orm";
import { check, integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";

export const projects = sqliteTable("projects", {
  id: integer().primaryKey({ autoIncrement: true }),
  name: text().notNull().unique(),
});

export const days = sqliteTable(
  "days",
  {
    date: text().primaryKey(),
    note: text().notNull().default(""),
  },
  (table) => [check("date_exists", sql`${table.date} is date(${table.date})`)],
);

export const entries = sqliteTable(
  "entries",
  {
    date: text()
      .notNull()
      .references(() => days.date, { onDelete: "cascade" }),
    projectId: integer("project_id")
      .notNull()
      .references(() => projects.id),
    hours: real().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.date, table.projectId] }),
    check("hours_fit_in_a_day", sql`${table.hours} > 0 and ${table.hours} <= 24`),
  ],
);

export const dayRelations = relations(days, ({ many }) => ({ entries: many(entries) }));

export const entryRelations = relations(entries, ({ one }) => ({
  day: one(days, { fields: [entries.date], references: [days.date] }),
  project: one(projects, { fields: [entries.projectId], references: [projects.id] }),
}));
