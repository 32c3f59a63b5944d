// Every query of the app. None of them names a user.
import { count, eq, sum } from "drizzle-orm";
import { days, entries, projects } from "./schema.js";

/** @import { Database } from "./database.js" */
/** @typedef {{ note: string, entries: { projectId: number, hours: number }[] }} Day */

/** @param {Database} db */
export function listProjects(db) {
  return db.select().from(projects).orderBy(projects.name);
}

/**
 * @param {Database} db
 * @param {string} name
 */
export function addProject(db, name) {
  return db.insert(projects).values({ name }).returning().get();
}

/** @param {Database} db */
export function listDays(db) {
  return db.query.days.findMany({
    orderBy: days.date,
    with: { entries: { columns: { hours: true }, orderBy: entries.projectId, with: { project: true } } },
  });
}

/**
 * Replaces the whole day, or changes nothing.
 * @param {Database} db
 * @param {string} date
 * @param {Day} day
 */
export function saveDay(db, date, day) {
  return db.transaction(async (tx) => {
    const saved = await tx
      .insert(days)
      .values({ date, note: day.note })
      .onConflictDoUpdate({ target: days.date, set: { note: day.note } })
      .returning()
      .get();
    await tx.delete(entries).where(eq(entries.date, date));
    await tx.insert(entries).values(day.entries.map(({ projectId, hours }) => ({ date, projectId, hours })));
    return saved;
  });
}

/**
 * The day's entries go with it, by their foreign key.
 * @param {Database} db
 * @param {string} date
 */
export function deleteDay(db, date) {
  return db.delete(days).where(eq(days.date, date)).returning().get();
}

/** @param {Database} db */
export function totals(db) {
  return db
    .select({ project: projects.name, entries: count(), hours: sum(entries.hours).mapWith(Number) })
    .from(entries)
    .innerJoin(projects, eq(entries.projectId, projects.id))
    .groupBy(projects.id)
    .orderBy(projects.name);
}
