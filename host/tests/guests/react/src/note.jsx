import { useEffect, useState } from "react";
import { useParams } from "react-router";

export default function Note() {
  const { id } = useParams();
  const [text, setText] = useState("");
  useEffect(() => void fetch(`/api/notes/${id}`).then((answer) => answer.text().then(setText)), [id]);
  return <h1>The note says {text}</h1>;
}
